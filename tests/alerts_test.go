package tests

import (
	"os/exec"
	"testing"

	"gateway/tests/harness"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool := exec.Command(harness.Need(t, "promtool"), "test", "rules", "alerts_test.yml")
	promtool.Dir = harness.Root(t) + "/deploy"
	if output, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
