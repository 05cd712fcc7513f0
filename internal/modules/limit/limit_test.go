package limit

import (
	"strings"
	"testing"
	"time"

	conf "gateway/internal/config/nginxconf"
)

func newZone(name string, perSecond, size int64) *zone {
	return &zone{name: name, rate: perSecond * 1000, size: size, counts: &counts{open: map[string]int64{}}}
}

func requestRule(t *testing.T, z *zone, args string) rule {
	t.Helper()
	u, err := parseRequestRule(&conf.Node{Name: "limit_req", Args: strings.Fields("zone=z " + args)})
	if err != nil {
		t.Fatal(err)
	}
	u.zone = z
	return u
}

// at admits a request that comes so many milliseconds after a fixed time. It returns the
// request's delay, or the zone that refuses it.
func at(c *settings, ms int64, keys ...string) string {
	v := c.admit(keys, time.UnixMilli(1e12+ms))
	if v.refused {
		return v.zone.name
	}
	return v.wait.String()
}

func expect(t *testing.T, want string, got ...string) {
	t.Helper()
	if text := strings.Join(got, " "); text != want {
		t.Errorf("got %q, want %q", text, want)
	}
}

func TestBurstsAreDelayedAndThenRefused(t *testing.T) {
	for args, want := range map[string]string{
		"":                "0s full full full 0s",
		"burst=2":         "0s 500ms 1s full 1s",
		"burst=2 nodelay": "0s 0s 0s full 0s",
		"burst=2 delay=1": "0s 0s 500ms full 500ms",
	} {
		c := &settings{rules: []rule{requestRule(t, newZone("full", 2, minZoneSize), args)}}
		expect(t, want, at(c, 0, "k"), at(c, 0, "k"), at(c, 0, "k"), at(c, 0, "k"), at(c, 500, "k"))
	}
}

func TestKeysAreCountedApartAndAnEmptyOneNotAtAll(t *testing.T) {
	c := &settings{rules: []rule{requestRule(t, newZone("full", 1, minZoneSize), "")}}
	expect(t, "0s 0s 0s 0s full 0s", at(c, 0, "a"), at(c, 0, "b"), at(c, 0, ""), at(c, 0, ""), at(c, 999, "a"), at(c, 1000, "a"))
}

func TestRefusedRequestIsCountedInNoZone(t *testing.T) {
	c := &settings{rules: []rule{
		requestRule(t, newZone("site", 1, minZoneSize), "burst=1"), requestRule(t, newZone("user", 1, minZoneSize), ""),
	}}
	expect(t, "0s user 1s site", at(c, 0, "s", "a"), at(c, 0, "s", "a"), at(c, 0, "s", "b"), at(c, 0, "s", "c"))
}

func TestFullZoneForgetsTheKeyThatWasSeenLongestAgo(t *testing.T) {
	c := &settings{rules: []rule{requestRule(t, newZone("full", 1, 2*cost(bucketOverhead, "a")), "")}}
	expect(t, "0s 0s full 0s full 0s", at(c, 0, "a"), at(c, 0, "b"), at(c, 0, "a"), at(c, 0, "c"), at(c, 0, "a"), at(c, 0, "b"))
}

func TestIdleKeysAreDroppedAfterAMinute(t *testing.T) {
	z := newZone("full", 1, minZoneSize)
	c := &settings{rules: []rule{requestRule(t, z, "")}}
	at(c, 0, "a")
	at(c, 59_999, "b")
	before := len(z.buckets.byKey)
	at(c, 60_000, "c")
	if before != 2 || z.buckets.byKey["a"] != nil || z.used != 2*cost(bucketOverhead, "b") {
		t.Errorf("%d keys, and then %v in %d bytes", before, z.buckets.byKey, z.used)
	}
}

func TestConnectionsAreLimitedByKeyAndByRoom(t *testing.T) {
	z := newZone("full", 0, 2*cost(connectionOverhead, "a"))
	c := &settings{rules: []rule{{zone: z, connections: 2}}}
	enter := func(key string) string {
		if c.fullZone([]string{key}) != nil {
			return "full"
		}
		c.adjust([]string{key}, 1)
		return "in"
	}
	expect(t, "in in full in full in", enter("a"), enter("a"), enter("a"), enter("b"), enter("c"), enter(""))
	c.adjust([]string{"a"}, -1)
	c.adjust([]string{"b"}, -1)
	expect(t, "in in full", enter("c"), enter("a"), enter("b"))
}
