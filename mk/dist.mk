# Static archives for each platform, and their checksums, in dist/.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: dist
dist:
	mkdir -p '$(DIST)'
	set -e; for platform in $(PLATFORMS); do \
		name=gateway-$(or $(VERSION),devel)-$${platform%/*}-$${platform#*/}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(GO) build -pgo=$(PGO) -ldflags '-s -w $(LDFLAGS)' \
			-o '$(DIST)'/$$name/gateway ./cmd/gateway; \
		cp -R README.md docs deploy '$(DIST)'/$$name/; \
		tar -czf '$(DIST)'/$$name.tar.gz -C '$(DIST)' $$name; \
		rm -r '$(DIST)'/$$name; \
	done
	cd '$(DIST)' && $(SHA256) gateway-*.tar.gz > SHA256SUMS
