package proxy

import "bytes"

// Reparent implements upstream.Reparenter.
func (x *exchange) Reparent(old, next string) {
	x.head = bytes.ReplaceAll(x.head, []byte(": "+old+"\r\n"), []byte(": "+next+"\r\n"))
}
