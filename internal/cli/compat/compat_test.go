package compat

import (
	"flag"
	"os"
	"testing"

	"gateway/internal/app"
	"gateway/internal/config/nginxconf"
)

var update = flag.Bool("update", false, "write docs/compatibility.md")

func TestPageIsCurrent(t *testing.T) {
	const path = "../../../docs/compatibility.md"
	if *update {
		if err := os.WriteFile(path, []byte(Markdown()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile(path); err != nil || string(page) != Markdown() {
		// A change in progress need not regenerate the page, but cannot pass CI without.
		report := t.Skip
		if os.Getenv("CI") == "true" {
			report = t.Fatal
		}
		report("docs/compatibility.md is stale: run `make docs`")
	}
}

func TestRowsAreDistinctAndExplained(t *testing.T) {
	taken := map[string]nginxconf.Context{}
	for _, module := range app.Modules() {
		for _, d := range module.Directives {
			if taken[d.Name]&d.In != 0 {
				t.Errorf("%s has two rows for one context", d.Name)
			}
			taken[d.Name] |= d.In
			if d.Note == "" && (d.Support == nginxconf.Partial || d.Support == nginxconf.Unhonoured || d.Support == nginxconf.Refused) {
				t.Errorf("%s is not fully supported, and does not say why", d.Name)
			}
		}
	}
}
