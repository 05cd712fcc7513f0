package httpdate

import "testing"

func TestParse(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]int64{
		"Thu, 18 Nov 2010 11:27:35 GMT":             1290079655,
		"Thu,18 Nov 2010 11:27:35 +0800; length=12": 1290079655,
		"Thursday, 18-Nov-10 11:27:35 GMT":          1290079655,
		"Tuesday, 01-Jan-69 00:00:00 GMT":           3124224000,
		"Thu Nov 18 11:27:35 2010":                  1290079655,
		"Mon Nov  8 11:27:35 2010":                  1289215655,
		"Thu, 18-Nov-2010 11:27:35 GMT":             -1,
		"Mon, 29 Feb 2010 11:27:35 GMT":             -1,
		"Wed, 31 Dec 1969 23:59:59 GMT":             -1,
		"abc":                                       -1,
		"":                                          -1,
	} {
		if got, ok := Parse(text); ok != (want >= 0) || ok && got != want {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, ok, want)
		}
	}
}

func TestFormat(t *testing.T) {
	t.Parallel()
	for unix, want := range map[int64][2]string{
		1290079655: {"Thu, 18 Nov 2010 11:27:35 GMT", "Thu, 18-Nov-10 11:27:35 GMT"},
		-5:         {"Thu, 01 Jan 1970 00:00:00 GMT", "Thu, 01-Jan-70 00:00:00 GMT"},
		1 << 50:    {"Fri, 31 Dec 9999 18:57:04 GMT", "Fri, 31-Dec-9999 18:57:04 GMT"},
	} {
		if got := [2]string{Format(unix), FormatCookie(unix)}; got != want {
			t.Errorf("%d gives %q, want %q", unix, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Thursday, 18-Nov-10 11:27:35 GMT")
	f.Fuzz(func(t *testing.T, text string) {
		if unix, ok := Parse(text); ok {
			if again, _ := Parse(Format(unix)); again != unix {
				t.Errorf("%q is %d, which reads back as %d", text, unix, again)
			}
		}
	})
}
