GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS = -X gateway/internal/sys/version.stamp=$(VERSION)
export CGO_ENABLED = 0
# One set of flags, so that builds and tests share what they compile.
export GOFLAGS := $(GOFLAGS) -trimpath
# Building for cmd/gateway/default.pgo takes minutes, so only what ships is built that way.
PGO ?= auto

.PHONY: build run test race lint clean

build:
	$(GO) build -pgo=$(PGO) -ldflags '$(LDFLAGS)' -o bin/gateway ./cmd/gateway

run: PGO = off
run: build
	bin/gateway dev

test:
	$(GO) test -pgo=off ./...

# The race detector is the one thing that needs a C compiler.
race:
	CGO_ENABLED=1 $(GO) test -pgo=off -race ./...

lint:
	$(GO) vet -pgo=off ./...
	GOOS=darwin $(GO) build -pgo=off ./...
	GOFLAGS="$(GOFLAGS) -pgo=off" golangci-lint run ./...
	luacheck --quiet .

clean:
	rm -rf bin dist

include $(wildcard mk/*.mk)
