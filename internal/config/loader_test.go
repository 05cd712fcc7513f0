package config

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

func tryLoad(t *testing.T, text string, modules ...*Module) (*Config, error) {
	t.Helper()
	tree, err := conf.Parse("test.conf", text)
	if err != nil {
		t.Fatal(err)
	}
	c, err := Load(tree, modules, Options{Prefix: t.TempDir() + "/", Host: hostio.Direct{}, ErrorLog: os.DevNull}, nil)
	if err == nil {
		t.Cleanup(c.Close)
	}
	return c, err
}

func load(t *testing.T, text string, modules ...*Module) *Config {
	t.Helper()
	c, err := tryLoad(t, text, modules...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func blockRow(name string, in, kind conf.Context) Directive {
	return Directive{Name: name, In: in, Block: true, Repeat: in != conf.Main, Set: func(l *Loader, n *conf.Node) error {
		l.Enter(n, kind, nil)
		return nil
	}}
}

type sample struct {
	size        int
	label, note string
}

// A nested block inherits all but the note.
var samples = NewSettings(func(s *sample, _ *Scope) { s.note = "" })

func sampleModule(attach func(*Loader, *Scope) error) *Module {
	const in = conf.HTTP | conf.Server
	return &Module{Name: "sample", Protocol: conf.HTTP, Attach: attach, Directives: []Directive{
		blockRow("http", conf.Main, conf.HTTP),
		blockRow("server", conf.HTTP, conf.Server),
		blockRow("upstream", conf.HTTP, conf.Upstream),
		ErrorLog(conf.Main | in),
		samples.Number("size", in, "1", func(s *sample) *int { return &s.size }),
		samples.Text("label", in, "", func(s *sample) *string { return &s.label }),
		samples.Text("note", in, "", func(s *sample) *string { return &s.note }),
		Refused("perl_*", in, "scripts are Lua"),
	}}
}

func TestBlocksInheritWhereverTheDirectiveStands(t *testing.T) {
	var got []sample
	load(t, `http { server { } upstream { } server { size 2; note own; } label late; note outer; }`,
		sampleModule(func(_ *Loader, s *Scope) error {
			got = append(got, *samples.Of(s))
			return nil
		}))
	if want := []sample{{1, "late", "outer"}, {1, "late", ""}, {2, "late", "own"}}; !slices.Equal(got, want) {
		t.Errorf("attached %v, want %v", got, want)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"http { sise 1; }":            `unknown directive "sise" in test.conf:1 (did you mean "size"?)`,
		"size 1;":                     `"size" directive is not allowed here in test.conf:1 (it belongs in: http, server)`,
		"http { size 1;\nsize 2; }":   `"size" directive is duplicate in test.conf:2`,
		"http { size; }":              `invalid number of arguments in "size" directive in test.conf:1`,
		"http;":                       `directive "http" has no opening "{" in test.conf:1`,
		"http { size 1 { } }":         `directive "size" is not terminated by ";" in test.conf:1`,
		"http { perl_set_all a; }":    `"perl_set_all" directive is not supported: scripts are Lua in test.conf:1`,
		"error_log /dev/null loudly;": `invalid log level "loudly" in test.conf:1`,
	} {
		if _, err := tryLoad(t, text, sampleModule(nil)); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestEveryMistakeIsListedInFileOrder(t *testing.T) {
	_, err := tryLoad(t, "http {\nserver { qqqqq; }\nzzzzz;\n}", sampleModule(nil))
	want := "unknown directive \"qqqqq\" in test.conf:2\nunknown directive \"zzzzz\" in test.conf:3"
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestFailedLoadReleasesWhatItTook(t *testing.T) {
	closed := 0
	_, err := tryLoad(t, "\nhttp { }", sampleModule(func(l *Loader, _ *Scope) error {
		l.Config.AddHooks(Hooks{Close: func() { closed++ }})
		return errors.New("no good")
	}))
	if err == nil || err.Error() != "no good in test.conf:2" || closed != 1 {
		t.Errorf("got %v, and %d closes", err, closed)
	}
}

func TestAttachNeedsAProtocol(t *testing.T) {
	module := sampleModule(func(*Loader, *Scope) error { return nil })
	module.Protocol = 0
	if _, err := tryLoad(t, "http { }", module); err == nil || !strings.Contains(err.Error(), "names no protocol") {
		t.Errorf("got %v", err)
	}
}

func TestErrorLogIsInheritedUntilReplaced(t *testing.T) {
	var levels []errlog.Level
	load(t, `http { server { } server { error_log /dev/null crit; } error_log /dev/null info; }`,
		sampleModule(func(_ *Loader, s *Scope) error {
			levels = append(levels, s.Log.Level())
			return nil
		}))
	if want := []errlog.Level{errlog.Info, errlog.Info, errlog.Crit}; !slices.Equal(levels, want) {
		t.Errorf("got %v, want %v", levels, want)
	}
}
