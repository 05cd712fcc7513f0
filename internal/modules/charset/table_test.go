package charset

import (
	"testing"

	conf "gateway/internal/config/nginxconf"
)

func euroTables(t testing.TB) (forth, back *table) {
	forth, back, err := parseTables([]*conf.Node{{Name: "80", Args: []string{"E282AC"}}}, true)
	if err != nil {
		t.Fatal(err)
	}
	return forth, back
}

func inPieces(t *table, input string, size int) (out string) {
	c := recoder{table: t}
	for ; len(input) > size; input = input[size:] {
		out += string(c.recode([]byte(input[:size]), false))
	}
	return out + string(c.recode([]byte(input), true))
}

func TestRecoding(t *testing.T) {
	forth, back := euroTables(t)
	for size := 1; size < 12; size++ {
		if got := inPieces(forth, "a\x80\x81", size); got != "a€?" {
			t.Errorf("to UTF-8 by %d: got %q", size, got)
		}
		if got := inPieces(back, "a€é\xffb\xe2", size); got != "a\x80&#233;?b?" {
			t.Errorf("from UTF-8 by %d: got %q", size, got)
		}
	}
}

func FuzzRecoding(f *testing.F) {
	_, back := euroTables(f)
	f.Add("a€\xe2\x82é")
	f.Fuzz(func(t *testing.T, input string) {
		if got, want := inPieces(back, input, 1), inPieces(back, input, len(input)); got != want {
			t.Errorf("byte by byte %q, whole %q", got, want)
		}
	})
}
