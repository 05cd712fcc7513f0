package lval

import (
	"bytes"
	"runtime"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func TestTextIsAnOrdinaryString(t *testing.T) {
	var texts []lua.LValue
	for n := range 2 * shortTextMax {
		source := bytes.Repeat([]byte{byte(n)}, n)
		texts = append(texts, Text(source))
		clear(source)
	}
	runtime.GC()
	for n, text := range texts {
		if want := lua.LString(bytes.Repeat([]byte{byte(n)}, n)); text != want {
			t.Errorf("length %d: got %q", n, text)
		}
	}
}
