package dial

import "testing"

func TestParseTarget(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{
		"a.test": "name a.test:80", "a.test:81": "name a.test:81", "1.2.3": "name 1.2.3:80", "1.2.3.256": "name 1.2.3.256:80",
		"127.0.0.01": "127.0.0.1:80", "[::1]": "[::1]:80", "[::1]:81": "[::1]:81", "::1": "[::1]:80", "UNIX:/a:b": "unix:/a:b",
		"": "no host", "[]": "no host", "a/b": "invalid host", "[::1": "invalid host", "[::1]x": "invalid host",
		"[x]": "invalid IPv6 address", "a:0": "invalid port", "a:b:c": "invalid port", "unix:": "no path in the unix domain socket",
	} {
		target, got := ReadTarget(host, 80)
		if got == "" {
			got = target.String()
			if target.Name != "" {
				got = "name " + got
			}
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", host, got, want)
		}
	}
}
