package devredis

import (
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

func TestPatternsMatchBytes(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"a*b*c", "a-b-b-c", true}, {"a*b", "a-b-", false}, {"??", "é", true}, {"?", "é", false}, {"\xe9*", "\xe9t\xe9", true},
		{"[z-a]", "m", true}, {"[^]", "x", true}, {"[]", "x", false}, {"[^a-c]", "b", false}, {`\*`, "x", false}, {`[\]]`, "]", true},
		{"[ab", "b", true}, {`a\`, `a\`, true}, {"a**", "a", true}, {strings.Repeat("a*", 200) + "b", strings.Repeat("a", 2000), false},
	} {
		if got := matches(c.pattern, c.text); got != c.want {
			t.Errorf("%.20q on %.20q: %v", c.pattern, c.text, got)
		}
	}
}

func TestBadScriptsLeaveTheStoreServing(t *testing.T) {
	store := miniredis.RunT(t)
	if err := Extend(store); err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{Addr: store.Addr(), ReadTimeout: time.Minute})
	defer func() { _ = client.Close() }()
	expect := func(script, want string) {
		t.Helper()
		if err := client.Eval(t.Context(), script, nil).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", script, err, want)
		}
		if got := client.Eval(t.Context(), "return 7", nil).Val(); got != int64(7) {
			t.Errorf("after %s: %v", script, got)
		}
	}
	expect("error({})", "ERR (error object is a table value)")
	expect("local t = {} t[1], t[2] = t, t return t", "reached lua stack limit")
	expect("local function f() return 1 + f() end return f()", "stack overflow")
	expect("return cmsgpack.unpack(('\\145'):rep(1e5))", "Bad data format")
	expect("return loadstring('return io')()", "nonexistent global variable 'io'")
	expect("return redis.call('xread', 'block', 0, 'streams', 's', '$')", "not allowed with BLOCK")

	defer func(limit time.Duration) { scriptLimit = limit }(scriptLimit)
	scriptLimit = 20 * time.Millisecond
	if err := client.Eval(t.Context(), "while true do pcall(error) end", nil).Err(); err == nil || !strings.Contains(err.Error(), "ends a script after") {
		t.Errorf("an endless script: %v", err)
	}
	if err := client.Set(t.Context(), "k", 1, 0).Err(); err != nil {
		t.Error(err)
	}
}
