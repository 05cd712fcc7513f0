package ctime

import (
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"time"
)

// Zone returns the zone that a value of TZ stands for: a name, the path of a zone
// file, or a POSIX rule such as "CST-8", which Go by itself takes for UTC.
// Anything else is UTC.
func Zone(tz string) *time.Location {
	tz = strings.TrimPrefix(tz, ":")
	zone, err := time.LoadLocation(tz)
	if err != nil {
		data := ruleFile(tz)
		if strings.HasPrefix(tz, "/") {
			data, _ = os.ReadFile(tz) // nothing is no zone file either
		}
		zone, err = time.LoadLocationFromTZData(tz, data)
	}
	if err != nil {
		return time.UTC
	}
	return zone
}

// ruleFile wraps a rule in a zone file, at the end of which Go does read one. The
// file has no transitions and one zone, UTC, once in each of the format's halves.
func ruleFile(rule string) []byte {
	half := append([]byte("TZif2"), make([]byte, 15+4*4)...)
	half = binary.BigEndian.AppendUint32(half, 1) // zones
	half = binary.BigEndian.AppendUint32(half, 4) // bytes of names
	half = append(half, "\x00\x00\x00\x00\x00\x00UTC\x00"...)
	return slices.Concat(half, half, []byte("\n"+rule+"\n"))
}
