.PHONY: soak fuzz

# Mixed load on loopback while the gateway is reloaded and killed, and what surrounds it breaks.
soak:
	CI=true $(GO) test ./tests/soak -count=1 -v -timeout 0 -duration $(or $(DURATION),10m) -reloads $(or $(RELOADS),200) -kills $(or $(KILLS),20) -timed

# Runs each fuzz target in turn. An input that fails is saved under its package's testdata.
fuzz:
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' internal); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9]*\).*/\1/p' $$file); do \
			echo "$$file: $$target"; \
			$(GO) test ./$$(dirname $$file) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(or $(DURATION),2m) -fuzzminimizetime 2s -parallel $(or $(JOBS),1); \
		done; \
	done
