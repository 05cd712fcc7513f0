package ctime

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestZones(t *testing.T) {
	t.Parallel()
	zone, err := time.LoadLocation("America/St_Johns")
	if err != nil {
		t.Fatal(err)
	}
	summer := time.Date(2024, time.July, 1, 12, 0, 0, 0, zone)
	for _, c := range []struct {
		t    time.Time
		want string
	}{
		{AssumeDST(summer, true), "12:00 -0230 NDT 1719844200"},
		{AssumeDST(summer, false), "13:00 -0230 NDT 1719847800"},
		{AssumeDST(summer.AddDate(0, 6, 0), true), "11:00 -0330 NST 1735741800"},
	} {
		if got := string(Append(nil, "%R %z %Z %s", c.t)); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestZone(t *testing.T) {
	t.Parallel()
	for tz, want := range map[string]string{
		"CST-8": "20:00 CST", "CET-1CEST,M3.5.0,M10.5.0/3": "14:00 CEST", ":Asia/Tokyo": "21:00 JST",
		"/no/zone1": "12:00 UTC", "nowhere": "12:00 UTC", "": "12:00 UTC",
	} {
		if got := string(Append(nil, "%R %Z", time.Date(2024, time.July, 1, 12, 0, 0, 0, time.UTC).In(Zone(tz)))); got != want {
			t.Errorf("%q gives %q, want %q", tz, got, want)
		}
	}
}
