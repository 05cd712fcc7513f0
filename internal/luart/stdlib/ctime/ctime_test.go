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
