.PHONY: test-fasthttp

# These test the language, the tools, Redis or HTTP/2, on which the HTTP/1 engine has no bearing.
NO_ENGINE = $(wildcard $(patsubst %,tests/%*_test.go,alerts browser cli dev embedding gateway_redis grpc heartbeat http2 \
	imports libraries lua_language lua_programs luavm names registry resty_redis run statuspage tutorial watchdog))

# The end-to-end tests again, on the fasthttp engine.
test-fasthttp:
	GATEWAY_HTTP1_ENGINE=fasthttp $(GO) test -pgo=off -count=1 ./tests \
		-skip "^($$(sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(NO_ENGINE) | paste -s -d '|' -))$$"
