# Compares 100,000 random Lua programs with luajit, and a fifth as many on stock gopher-lua.
.PHONY: compare-programs
compare-programs:
	CI=true go test ./tests -count=1 -v -timeout 1h -run RandomPrograms -programs $(or $(CASES),100000) -program-seed $(or $(SEED),1)
