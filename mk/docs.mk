.PHONY: docs

docs:
	$(GO) test -count=1 ./internal/cli/compat -run TestPageIsCurrent -update
