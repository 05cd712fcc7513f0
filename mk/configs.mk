# Compares 50,000 random requests to random server blocks with Debian's nginx.
.PHONY: compare-configs
compare-configs:
	CI=true $(GO) test -pgo=off ./tests/confgen -count=1 -v -timeout 1h -cases $(or $(CASES),50000) -seed $(or $(SEED),1) -show $(or $(SHOW),10)
