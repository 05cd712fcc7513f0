package status

import (
	"strconv"
	"testing"
)

func TestListenerLabelsAreBounded(t *testing.T) {
	var c counts
	first := c.listener("0")
	for port := range 3 * maxRuntimeLabels {
		c.listener(strconv.Itoa(port))
	}
	if all := c.byListener(); len(all) != maxRuntimeLabels+1 || c.listener("0") != first || c.listener("new") != all["other"] {
		t.Errorf("%d listeners", len(all))
	}
}
