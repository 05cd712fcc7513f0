.PHONY: compare-stdlib
compare-stdlib: ## Compare 100,000 random patterns, formats and other library calls with luajit
	CI=true go test ./internal/luart/stdlib -count=1 -run AgainstLuaJIT -cases $(or $(CASES),100000) -seed $(or $(SEED),1)
