package ctime

import "time"

// AssumeDST reads the wall clock of t as summer time, or as standard time, which
// is what mktime does when tm_isdst is set.
func AssumeDST(t time.Time, dst bool) time.Time {
	if t.IsDST() == dst {
		return t
	}
	_, offset := t.Zone()
	const week = 7 * 24 * time.Hour
	for distance := week; distance < 53*week; distance += week {
		for _, near := range [...]time.Time{t.Add(-distance), t.Add(distance)} {
			if near.IsDST() == dst {
				_, wanted := near.Zone()
				return t.Add(time.Duration(offset-wanted) * time.Second)
			}
		}
	}
	// In a zone without summer time, glibc takes it to be an hour ahead.
	if dst {
		return t.Add(-time.Hour)
	}
	return t.Add(time.Hour)
}
