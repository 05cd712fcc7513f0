package transport

import (
	"gateway/internal/http/h2server"
	"gateway/internal/http/http1"
	"gateway/internal/http/httphead"
)

// WriteHints implements httpcore.Hinter.
func (x *exchange) WriteHints(fields httphead.Fields) error {
	head := []byte("HTTP/1.1 103 Early Hints\r\n")
	for _, field := range fields {
		head = http1.AppendField(head, oneLine(field.Name), oneLine(field.Value))
	}
	return x.out.interim(func() error { return x.send(append(head, http1.CRLF...), nil, nil, false) })
}

// WriteHints implements httpcore.Hinter.
func (s *http2Stream) WriteHints(fields httphead.Fields) error {
	head := httphead.Fields{{Name: ":status", Value: "103"}}
	for _, field := range fields {
		head = appendHTTP2Field(head, field.Name, field.Value)
	}
	return streamFailure(s.out.interim(func() error { return s.stream.Send(&h2server.Output{Head: head}, s.out.timeout) }))
}

// WriteHints implements httpcore.Hinter. It sends none, since the socket is fasthttp's to write on.
func (a *adapter) WriteHints(httphead.Fields) error { return nil }
