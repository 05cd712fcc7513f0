.PHONY: docs

docs:
	$(GO) test -count=1 ./internal/compat -run TestPageIsCurrent -update
