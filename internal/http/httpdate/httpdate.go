// Package httpdate reads and writes the dates of HTTP headers and cookies as
// nginx does. It knows nothing of requests or Lua.
package httpdate

import (
	"strings"
	"time"
)

// lastSecond is the end of the year 9999. nginx shows any later time as that day.
const lastSecond = 253402300799

func clamp(unix int64) time.Time {
	const day = 86400
	if unix > lastSecond {
		unix = lastSecond + 1 - day + unix%day
	}
	return time.Unix(max(unix, 0), 0).UTC()
}

// Format gives "Thu, 18 Nov 2010 11:27:35 GMT".
func Format(unix int64) string { return clamp(unix).Format("Mon, 02 Jan 2006 15:04:05 GMT") }

// FormatCookie gives "Thu, 18-Nov-10 11:27:35 GMT", with the whole year after 2037.
func FormatCookie(unix int64) string {
	t := clamp(unix)
	if t.Year() > 2037 {
		return t.Format("Mon, 02-Jan-2006 15:04:05 GMT")
	}
	return t.Format("Mon, 02-Jan-06 15:04:05 GMT")
}

// Parse reads a date in the form of RFC 822, RFC 850 or asctime. Like nginx, it
// ignores the weekday and whatever follows the time, the zone included.
func Parse(s string) (unix int64, ok bool) {
	weekday := strings.IndexAny(s, ", ")
	if weekday < 0 {
		return 0, false
	}
	layouts := []string{"02 Jan 2006 15:04:05", "02-Jan-06 15:04:05"}
	if s[weekday] == ' ' {
		layouts = []string{"Jan _2 15:04:05 2006"}
	}
	s = strings.TrimLeft(s[weekday+1:], " ")
	for _, layout := range layouts {
		if t, err := time.Parse(layout, s[:min(len(s), len(layout))]); err == nil {
			if t.Year() == 1969 && !strings.Contains(layout, "2006") { // Go's century turns a year early
				t = t.AddDate(100, 0, 0)
			}
			return t.Unix(), t.Unix() >= 0
		}
	}
	return 0, false
}
