# Compares the certificate verifier with "openssl verify" on 20,000 random chains.
.PHONY: compare-chains
compare-chains:
	CI=true go test ./tests/chains -count=1 -v -timeout 1h -chains $(or $(CASES),20000) -chain-seed $(or $(SEED),1)
