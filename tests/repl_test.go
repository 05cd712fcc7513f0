package tests

import (
	"bufio"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"gateway/tests/harness"
)

// replSession is `gateway run` on a terminal.
type replSession struct {
	t        *testing.T
	terminal *os.File
	screen   string // a file
	seen     int
	wait     func() error
}

func startREPL(t *testing.T, home string) *replSession {
	cmd := harness.Command(t, "run")
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, "TERM=xterm", "HOME="+home, "XDG_CACHE_HOME="+home), nil
	s := &replSession{t: t, screen: harness.TempDir(t) + "/screen", wait: cmd.Wait}
	s.terminal = harness.Must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 200}))
	screen := harness.Must(os.Create(s.screen))
	go func() { _, _ = io.Copy(screen, s.terminal) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = s.terminal.Close()
		_ = screen.Close()
	})
	s.enter("", "\n> ")
	return s
}

// enter types keys, and waits for new text that matches.
func (s *replSession) enter(keys, pattern string) {
	s.t.Helper()
	harness.Must(s.terminal.WriteString(keys))
	harness.Eventually(s.t, pattern, func() bool {
		text := strings.ReplaceAll(string(harness.Must(os.ReadFile(s.screen))), "\r\n", "\n")
		at := regexp.MustCompile(pattern).FindStringIndex(text[min(s.seen, len(text)):])
		if at != nil {
			s.seen += at[1]
		}
		return at != nil
	})
}

func TestRunOnATerminalIsAREPL(t *testing.T) {
	t.Parallel()
	home := harness.TempDir(t)
	backend := harness.StartRawBackend(t, func(string, *bufio.Reader, net.Conn) bool { return false })
	s := startREPL(t, home)
	s.enter("6 * 7, 'a', {1, k = {ngx.null}}\r", `\n42\t"a"\t\{1, k = \{ngx.null\}\}\n> `)
	s.enter("function twice(n)\r", "\n>> ")
	s.enter("return n * 2 end\r", "\n> ")
	s.enter("twice(4)\r", "\n8\n> ")
	const up, left = "\x1b[A", "\x1b[D"
	s.enter(up+left+"0\r", "\n80\n> ")
	s.enter("error('oops')\r", "(?s)\noops\nstack traceback:.*\n> ")
	s.enter("x = = 1\r", "unexpected symbol near '='\n> ")
	s.enter("sock = ngx.socket.tcp() return sock:connect('"+strings.Replace(backend, ":", "', ", 1)+")\r", "\n1\n> ")
	s.enter("sock:send('abc')\r", "\n3\n> ")
	s.enter("ngx.timer.at(0.01, function() print('fi' .. 'red') end)\r", "fired")
	for _, endless := range []string{"while true do pcall(twice, 1) end", "ngx.sleep(1000)"} {
		s.enter("print('be' .. 'gun') "+endless+"\r", "begun\n")
		s.enter("\x03", "interrupted\n> ")
	}
	s.enter("twice(50)\r", "\n100\n> ")
	s.enter("\x04", "\n")
	if err := s.wait(); err != nil {
		t.Error(err)
	}
	startREPL(t, home).enter(up+"\r", `twice\(50\)(?s:.*)attempt to call global 'twice'`)
}

func TestREPLReadsVersion1OfItsHistoryPastALongLine(t *testing.T) {
	t.Parallel()
	home := harness.TempDir(t)
	for _, cache := range []string{"", "Library/Caches/"} {
		project{t, home}.write(cache+"gateway/history.v1", "-- "+strings.Repeat("x", 5000)+"\n6 * 7\n")
	}
	startREPL(t, home).enter("\x1b[A\r", "42")
}
