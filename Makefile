GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS = -X gateway/internal/version.stamp=$(VERSION)
export CGO_ENABLED = 0

.PHONY: build run test race lint clean

build:
	$(GO) build -trimpath -ldflags '$(LDFLAGS)' -o bin/gateway ./cmd/gateway

run: build
	bin/gateway dev

test:
	$(GO) test ./...

# The race detector is the one thing that needs a C compiler.
race:
	CGO_ENABLED=1 $(GO) test -race ./...

lint:
	$(GO) vet ./...
	GOOS=darwin $(GO) build ./...
	golangci-lint run ./...
	luacheck --quiet .

clean:
	rm -rf bin dist

include $(wildcard mk/*.mk)
