package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// Each script asserts what it expects, and prints "ok" as its last act.
func TestRuntimeScripts(t *testing.T) {
	t.Parallel()
	scripts, _ := filepath.Glob(filepath.Join(harness.Root(t), "tests/testdata/runtime/*.lua"))
	if len(scripts) == 0 {
		t.Fatal("no scripts found")
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			if r := harness.Run(t, "run", script); r.Code != 0 || r.Stdout != "ok\n" {
				t.Errorf("%+v", r)
			}
		})
	}
}

func TestRunCommand(t *testing.T) {
	t.Parallel()
	const beat = `local n = 0
		local function beat(premature) n = n + 1 print(n, premature) if n < 2 and not premature then ngx.timer.at(0.01, beat) end end `
	for name, c := range map[string]struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		"arguments":          {[]string{"-e", "print(#arg, arg[2], ...)", "a", "-b"}, 0, "2\t-b\ta\t-b\n", ""},
		"say":                {[]string{"-e", "local x = 1", "-e", `ngx.say(x, "a") io.write("b")`}, 0, "1a\nb", ""},
		"error":              {[]string{"-e", "error('boom')"}, 1, "", "(command line):1: boom\nstack traceback:"},
		"error object":       {[]string{"-e", "error(setmetatable({}, {__tostring = function() return 'told' end}))"}, 1, "", "told"},
		"syntax error":       {[]string{"-e", "x ="}, 1, "", "(command line):1: unexpected symbol"},
		"missing file":       {[]string{"none.lua"}, 1, "", "cannot open none.lua: No such file or directory"},
		"os.exit":            {[]string{"-e", "io.write('x') pcall(os.exit, 3)"}, 3, "x", ""},
		"ngx.exit":           {[]string{"-e", "pcall(ngx.exit, 4) print('no')"}, 4, "", ""},
		"threads finish":     {[]string{"-e", "ngx.thread.spawn(function() ngx.sleep(0.01) print('late') end)"}, 0, "late\n", ""},
		"timers are told":    {[]string{"-e", beat + "ngx.timer.at(600, beat)"}, 0, "1\ttrue\n", ""},
		"timers are awaited": {[]string{"--wait", "10m", "-e", beat + "ngx.timer.at(0.01, beat)"}, 0, "1\tfalse\n2\tfalse\n", ""},
		"the wait ends":      {[]string{"--wait", "10ms", "-e", beat + "ngx.timer.at(600, beat)"}, 0, "1\ttrue\n", ""},
		"dictionary":         {[]string{"--shdict", "d 1m", "-e", "print(ngx.shared.d:incr('n', 2, 1))"}, 0, "3\tnil\tfalse\n", ""},
		"bad dictionary":     {[]string{"--shdict", "d 1", "-e", ""}, 2, "", `invalid lua shared dict size "1"`},
		"log":                {[]string{"-e", "ngx.log(ngx.INFO, 'no') ngx.log(ngx.WARN, 'a', nil)"}, 0, "", "(command line):1: anil"},
		"no script":          {nil, 2, "", "name a Lua file"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := harness.Run(t, append([]string{"run"}, c.args...)...)
			if r.Code != c.code || r.Stdout != c.stdout || !strings.Contains(r.Stderr, c.stderr) || c.stderr == "" && r.Stderr != "" {
				t.Errorf("got %+v, want %+v", r, c)
			}
		})
	}
}

func TestRunSearchesExplicitFoldersThenBundledModulesThenDefaults(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	for _, name := range []string{"resty/redis.lua", "resty/core.lua", "cjson.lua", "mine/init.lua"} {
		g.Write(name, "\xef\xbb\xbf#!/bin/sh\r\nreturn { file = true }")
	}
	g.Write("native.so", "")
	const code = `for _, name in ipairs{"resty.redis", "resty.core", "cjson"} do io.write(tostring(rawget(require(name), "file")), " ") end
		print(select(2, pcall(require, "native")):match("C modules"), (pcall(require, "mine")))`
	for want, args := range map[string][]string{
		"nil nil nil C modules\tfalse\n": {"run", "-e", code},
		"true nil nil C modules\ttrue\n": {"run", "-I", g.Prefix, "-e", code},
	} {
		cmd := harness.Command(t, args...)
		cmd.Dir = g.Prefix // "./?.lua" is among the defaults.
		before, _ := os.ReadDir(g.Prefix)
		if r := harness.Spawn(t, cmd).Wait(); r.Stdout != want {
			t.Errorf("got %+v, want %q", r, want)
		}
		if after, _ := os.ReadDir(g.Prefix); len(after) != len(before) {
			t.Errorf("it left files behind: %v", after)
		}
	}
}
