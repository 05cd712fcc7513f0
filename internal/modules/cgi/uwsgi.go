package cgi

import (
	"encoding/binary"
	"fmt"
	"math"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
)

var uwsgi = dialect{
	traits: newTraits("uwsgi", "suwsgi://"), key: newKey(),
	appendParam: appendUWSGIParam, appendHead: appendUWSGIHead,
}

// UWSGI returns ngx_http_uwsgi_module.
func UWSGI() *config.Module {
	return uwsgi.module(modifier("uwsgi_modifier1", 0), modifier("uwsgi_modifier2", 1),
		uwsgi.key.Text("uwsgi_string", conf.AnyHTTP, "", func(s *settings) *string { return &s.extra }))
}

func modifier(name string, which int) config.Directive {
	return config.Directive{Name: name, In: conf.AnyHTTP, Args: conf.Takes(1), Default: "0", Set: func(l *config.Loader, n *conf.Node) error {
		value, err := n.Number(0)
		if value > math.MaxUint8 {
			return n.Errorf("value must be between 0 and 255")
		}
		uwsgi.key.Of(l.Scope).modifiers[which] = byte(value)
		return err
	}}
}

// appendUWSGIParam may wrap a length, but then the whole is too big as well.
func appendUWSGIParam(params, name, value []byte) []byte {
	params = append(binary.LittleEndian.AppendUint16(params, uint16(len(name))), name...)
	return append(binary.LittleEndian.AppendUint16(params, uint16(len(value))), value...)
}

func appendUWSGIHead(head, params []byte, x *exchange) ([]byte, error) {
	s := x.settings
	size := len(params) + len(s.extra)
	if size > math.MaxUint16 {
		return head, fmt.Errorf("uwsgi request is too big: %d", size)
	}
	head = append(head, s.modifiers[0], byte(size), byte(size>>8), s.modifiers[1])
	return append(append(head, params...), s.extra...), nil
}
