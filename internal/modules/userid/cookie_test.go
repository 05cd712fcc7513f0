package userid

import (
	"encoding/base64"
	"testing"
)

func FuzzCookie(f *testing.F) {
	f.Add("fwAAAWVlZWUAAAABAwMDAg==")
	f.Add("fwAAAWVlZWUAAAAB\n\n\n\n\n\n")
	f.Fuzz(func(t *testing.T, cookie string) {
		u, problem := parseID(cookie)
		if problem != "" && u.valid() || problem == "" && base64.RawStdEncoding.EncodeToString(u[:])[:digits-1] != cookie[:digits-1] {
			t.Errorf("%q gave %x, %q", cookie, u, problem)
		}
	})
}
