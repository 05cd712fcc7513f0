package tlsopt

import (
	"crypto/tls"
	"testing"
)

func TestANamedServerIsNeverLooserThanItOrTheDefaultAsks(t *testing.T) {
	const v11, v12, v13 = tls.VersionTLS11, tls.VersionTLS12, tls.VersionTLS13
	stated := func(lowest, highest uint16) Policy {
		return Policy{Lowest: lowest, Highest: highest, VersionsStated: true}
	}
	silent := Policy{Lowest: v12, Highest: v13}
	for i, c := range []struct{ named, def, want Policy }{
		{silent, stated(v13, v13), stated(v13, v13)},
		{silent, stated(v11, v12), stated(v11, v12)},
		{stated(v13, v13), silent, stated(v13, v13)},
		{stated(v11, v13), silent, silent},
		{stated(v12, v12), stated(v13, v13), stated(v13, v13)},
	} {
		if got := c.named.Under(c.def); got.Lowest != c.want.Lowest || got.Highest != c.want.Highest {
			t.Errorf("case %d: got %x to %x", i, got.Lowest, got.Highest)
		}
	}
}
