package lower

import (
	"slices"
	"strings"
	"testing"
)

// What the code computes is tested in package tier, and through the binary in
// tests/testdata/language and by tests/luagen.

func TestForeignAndDamagedBinaries(t *testing.T) {
	for source, want := range map[string]string{
		"\x1bLJ\x02\x0a":          "f: cannot load incompatible bytecode",
		"\x1bLuaQ":                "f: cannot load incompatible bytecode",
		dumpHeader:                "f: cannot load malformed bytecode",
		dumpHeader + `"=t"f`:      "f: cannot load malformed bytecode",
		dumpHeader + `"=t"cx = =`: "f: cannot load malformed bytecode",
	} {
		if _, err := Compile([]byte(source), "=f"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v", source, err)
		}
	}
}

func TestTreeHasTheSameAddresses(t *testing.T) {
	chunk, err := Compile([]byte(`local f, up = 1, 2
		function up:method(a, ...)
			for i = 1, a do self[i] = function() return f + i end end
			return up.x
		end`), "=t")
	if err != nil {
		t.Fatal(err)
	}
	for ; ; chunk = chunk.Inner[0] {
		tree, at, err := chunk.Tree()
		if err != nil || len(tree.Upvalues) != len(chunk.Captures) || len(at.Functions) != len(chunk.Inner) {
			t.Fatalf("line %d: %+v, %v", chunk.Proto.LineDefined, tree, err)
		}
		if again := generate(tree, "=t", nil); !slices.Equal(again.Proto.Code, chunk.Proto.Code) {
			t.Errorf("line %d: the code differs", chunk.Proto.LineDefined)
		}
		if len(chunk.Inner) == 0 {
			return
		}
	}
}
