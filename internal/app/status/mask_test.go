package status

import (
	"strings"
	"testing"

	"gateway/internal/sys/errlog"
)

func TestMaskHidesTheWholeCredential(t *testing.T) {
	for text, want := range map[string]string{
		`Cookie: a=1; sid=2 was refused`:                  `Cookie: *** was refused`,
		`Authorization: Token abc was refused`:            `Authorization: *** was refused`,
		`Authorization: Digest user="a", response="b" no`: `Authorization: *** no`,
		`authorization=abc, context: ngx.timer`:           `authorization=***, context: ngx.timer`,
		`{"password": "a\"b", "pass":"c", "n":1}`:         `{"password": ***, "pass":***, "n":1}`,
		`{\"password\":\"a b\"}`:                          `{\"password\":***}`,
		`password  = a, redis_pass=b passphrase: c`:       `password  = ***, redis_pass=*** passphrase: ***`,
		`secret_key=a AWS_SECRET_ACCESS_KEY=b`:            `secret_key=*** AWS_SECRET_ACCESS_KEY=***`,
		`redis://:a/b@host:6379`:                          `redis://***@host:6379`,
		`http://host:80/@me bypass=1 token.lua:3: x`:      `http://host:80/@me bypass=1 token.lua:3: x`,
	} {
		if got := Mask(text); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}

func TestAMessageIsMaskedBeforeItIsCut(t *testing.T) {
	var e recentErrors
	log := errlog.New(errlog.Target{Sink: &e, Level: errlog.Warn})
	log.Logf(errlog.Error, "%s redis://me:%s@host %s", strings.Repeat("x", maxExcerpt-30), strings.Repeat("hunter2", 9), strings.Repeat("y", 99))
	if got := e.newestFirst()[0].Message; !strings.Contains(got, "redis://***@host") || len(got) > maxExcerpt+len("…") {
		t.Errorf("got %s", got)
	}
}
