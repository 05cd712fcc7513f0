package upstream

import (
	"slices"

	"gateway/internal/http/httphead"
)

// Interim is for a protocol that has read a 1xx head into Reply.Headers. It passes on the
// fields of a 103, where early_hints allows that, and clears them for the next head.
func (c *Call) Interim(status int) error {
	defer c.Reply.Headers.Reset()
	if status != 103 {
		return nil
	}
	return c.Request.SendHints(slices.DeleteFunc(c.Reply.Headers, func(field httphead.Field) bool {
		return c.Options.hidden.Has(field.Name) || aboutConnection(field.Name)
	}))
}

// aboutConnection reports whether a header of a reply describes its framing or its connection.
func aboutConnection(name string) bool {
	is := func(other string) bool { return httphead.EqualFold(name, other) }
	return is("Content-Length") || is("Connection") || is("Keep-Alive") || is("Transfer-Encoding")
}
