# FLAGS are listed in docs/performance.md, as in: make bench FLAGS='-only grpc -rounds 9'
.PHONY: bench growth pgo

MEASURE = $(GO) test ./tests/bench -run '^$$' -benchtime 1x -timeout 1h -bench
PROFILE ?= cmd/gateway/default.pgo

# CPU per operation, beside nginx.
bench: build
	GATEWAY_TEST_BINARY=$(CURDIR)/bin/gateway $(MEASURE) BesideNginx $(FLAGS)

# CPU per item, as each kind of input grows.
growth: build
	GATEWAY_TEST_BINARY=$(CURDIR)/bin/gateway $(MEASURE) Growth $(FLAGS)

# Records the CPU profile that `go build` optimises for.
pgo:
	$(GO) build -trimpath -tags profile -pgo off -o bin/profile/gateway ./cmd/gateway
	GATEWAY_TEST_BINARY=$(CURDIR)/bin/profile/gateway $(MEASURE) Profile -profile $(abspath $(PROFILE)) $(FLAGS)
