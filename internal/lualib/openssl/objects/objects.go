// Package objects has OpenSSL's names and numbers for the object identifiers that
// keys and certificates use. It knows nothing of Lua.
package objects

import (
	_ "embed"
	"encoding/asn1"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// An Object is an identifier in dotted form, with OpenSSL's number and two names for it.
type Object struct {
	NID             int
	ID, Short, Long string
}

//go:embed objects.tsv
var table string

var index = sync.OnceValues(func() (map[string]Object, map[int]Object) {
	byText, byNID := map[string]Object{}, map[int]Object{}
	for line := range strings.Lines(table) {
		f := strings.Split(strings.TrimSpace(line), "\t")
		nid, _ := strconv.Atoi(f[0]) // the table is ours
		o := Object{nid, f[1], f[2], f[3]}
		byText[o.ID], byText[o.Short], byText[o.Long], byNID[nid] = o, o, o, o
	}
	return byText, byNID
})

// Find looks up a name or a dotted identifier.
func Find(text string) (Object, bool) {
	byText, _ := index()
	o, ok := byText[text]
	return o, ok
}

// ByNID looks up OpenSSL's number.
func ByNID(nid int) (Object, bool) {
	_, byNID := index()
	o, ok := byNID[nid]
	return o, ok
}

// Of describes an identifier. One that is not listed has its dotted form for its names.
func Of(id asn1.ObjectIdentifier) Object {
	dotted := id.String()
	if o, ok := Find(dotted); ok {
		return o
	}
	return Object{0, dotted, dotted, dotted}
}

// Parse reads a name or any dotted identifier.
func Parse(text string) (asn1.ObjectIdentifier, error) {
	dotted := text
	if o, ok := Find(text); ok {
		dotted = o.ID
	}
	var id asn1.ObjectIdentifier
	for part := range strings.SplitSeq(dotted, ".") {
		n, err := strconv.ParseUint(part, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("invalid object identifier %q", text)
		}
		id = append(id, int(n))
	}
	if len(id) < 2 || id[0] > 2 || id[0] < 2 && id[1] >= 40 {
		return nil, fmt.Errorf("invalid object identifier %q", text)
	}
	return id, nil
}

// Named returns the identifier of a name that is known to be listed.
func Named(name string) asn1.ObjectIdentifier {
	id, err := Parse(name)
	if err != nil {
		panic(err)
	}
	return id
}
