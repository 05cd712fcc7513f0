# The gateway alone, in OpenResty's layout. Mount or copy a configuration into
# /usr/local/openresty/nginx. To replace nginx in an image that you already
# have, see docs/cubeproxy.md.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build && mkdir -p /prefix/sbin /prefix/conf /prefix/logs \
    && cp bin/gateway /prefix/sbin/nginx && cp conf/mime.types /prefix/conf/

FROM alpine:3
RUN apk add --no-cache ca-certificates tzdata
COPY --from=build /prefix /usr/local/openresty/nginx
RUN ln -s /usr/local/openresty/nginx/sbin/nginx /usr/local/bin/gateway \
    && ln -s /dev/stdout /usr/local/openresty/nginx/logs/access.log \
    && ln -s /dev/stderr /usr/local/openresty/nginx/logs/error.log
# Unlike -g, this also suits a configuration that says `daemon off;` itself.
ENV GATEWAY_DAEMON=off
STOPSIGNAL SIGQUIT
ENTRYPOINT ["/usr/local/openresty/nginx/sbin/nginx"]
