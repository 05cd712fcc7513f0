package echo

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

func setAround(l *config.Loader, n *conf.Node) error {
	list := &key.Of(l.Scope).before
	if n.Name == "echo_after_body" {
		list = &key.Of(l.Scope).after
	}
	if l.First(n) {
		*list = nil
	}
	cmd, err := parseCommand(l, n)
	*list = append(*list, cmd)
	return err
}

func (c *settings) surround(r *httpcore.Request) httpcore.Result {
	r.Out.ClearLength()
	r.Out.ClearRanges()
	r.AddBodyFilter(&surrounding{c.before, c.after})
	return httpcore.Next
}

// surrounding is what has yet to be put before and after a body.
type surrounding struct{ before, after []command }

// FilterBody implements httpcore.BodyFilter.
func (s *surrounding) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	hold := flags & httpcore.Hold
	if before := s.before; before != nil {
		s.before = nil
		if err := next.Write(linesOf(before, next.Request()), hold); err != nil {
			return err
		}
	}
	if flags&httpcore.Last == 0 || s.after == nil {
		return next.Write(p, flags)
	}
	if err := next.Write(p, hold); err != nil {
		return err
	}
	return next.Write(linesOf(s.after, next.Request()), flags)
}

func linesOf(commands []command, r *httpcore.Request) (text []byte) {
	for i := range commands {
		text = commands[i].appendLine(text, r)
	}
	return text
}
