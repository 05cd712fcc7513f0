package tests

import (
	"net"
	"os"
	"regexp"
	"testing"
	"time"

	"gateway/tests/harness"
)

func TestLogsGoToSyslog(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	listen := func(network, address string) func(pattern string) {
		conn, err := net.ListenPacket(network, address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return func(pattern string) {
			_ = conn.SetDeadline(time.Now().Add(harness.Patience))
			packet := make([]byte, 8192)
			n, _, err := conn.ReadFrom(packet)
			if !regexp.MustCompile(pattern).Match(packet[:n]) {
				t.Errorf("got %q, %v; want %s", packet[:n], err, pattern)
			}
		}
	}
	expectError, expectAccess := listen("udp", harness.Addr(g.Port("port_log"))), listen("unixgram", g.Path("syslog"))
	g.Start(harness.Server(`
		error_log syslog:server=127.0.0.1:{{port_log}};
		access_log syslog:server=unix:{{prefix}}/syslog,facility=mail,severity=warn,tag=my_site,nohostname short;`,
		`log_format short "$status $uri";`))
	g.Get("/missing")
	const stamp = `[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d `
	expectError(`^<187>` + stamp + `\S+ nginx: \d{4}/.*\[error\].*missing.*"$`)
	expectAccess(`^<20>` + stamp + `my_site: 404 /missing$`)

	for target, want := range map[string]string{
		"tag=a":                         "no syslog server specified",
		"server=127.0.0.1:x":            `invalid port in syslog server "127.0.0.1:x"`,
		"server=127.0.0.1,facility=zzz": `unknown syslog facility "zzz"`,
		"server=127.0.0.1,tag=a-b":      `syslog "tag" only allows alphanumeric characters and underscore`,
	} {
		harness.Refused(t, "events {} error_log syslog:"+target+";", want)
	}
}

func TestAFullDiskIsLoggedAndSurvived(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("there is no /dev/full")
	}
	g := harness.Start(t, harness.Server(`access_log /dev/full; location /ok { return 200 ok; } location /bad { error_log /dev/full; }`))
	g.Get("/ok").Expect(200, "ok")
	g.WaitLog(`\[alert\].*write\(\) to "/dev/full" failed \(28: No space left on device\)`)
	g.Get("/bad")
	g.Get("/ok").Expect(200, "ok")
	g.Stop()
}

func TestAnAbsentSyslogServerIsReportedInTheOtherLogs(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "error_log logs/error.log; error_log syslog:server=unix:{{prefix}}/none; "+harness.Server(""))
	g.Get("/missing")
	g.WaitLog(`\[error\].* send\(\) failed \(2: No such file or directory\) while logging to syslog`)
	g.Stop()
}
