# Compares random patterns, formats and other library calls with luajit: 100,000 of each.
.PHONY: compare-stdlib
compare-stdlib:
	CI=true go test ./internal/luart/stdlib -count=1 -run AgainstLuaJIT -cases $(or $(CASES),100000) -seed $(or $(SEED),1)
