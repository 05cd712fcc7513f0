package tests

import (
	"os/exec"
	"testing"

	"gateway/tests/harness"
)

func TestTransparentListenerSeesTheAddressThatWasDialled(t *testing.T) {
	t.Parallel()
	unshare := harness.Need(t, "unshare")
	setUp := harness.Need(t, "ip") + " link set lo up && " + harness.Need(t, "nft") +
		` 'table ip t { chain c { type filter hook prerouting priority mangle; tcp dport 81 tproxy to 127.0.0.1:8080; }; }'`
	if out, err := exec.Command(unshare, "-rn", "sh", "-c", setUp).CombinedOutput(); err != nil {
		t.Skipf("this kernel gives no network namespace with TPROXY: %s", out)
	}
	g := harness.New(t)
	// The namespace has only the gateway in it, so that is the client too.
	g.Write(harness.ConfFile, "user root;"+harness.HTTP(`
		server { listen 127.0.0.1:8080 transparent reuseport; return 200 "dialled $server_addr:$server_port"; }
		init_worker_by_lua_block { ngx.timer.every(0.05, function()
			local socket = ngx.socket.tcp()
			assert(socket:connect("127.0.0.9", 81))
			socket:send("GET / HTTP/1.0\r\n\r\n")
			ngx.log(ngx.ERR, (socket:receive("*a"):match("dialled.*")))
		end) }`))
	cmd := g.Command()
	cmd.Path, cmd.Args = unshare, append([]string{unshare, "-rn", "sh", "-c", setUp + ` && exec "$@"`, "sh"}, cmd.Args...)
	g.Launch(cmd).WaitLog(`dialled 127\.0\.0\.9:81`)
}

func TestTransparentNeedsTCP(t *testing.T) {
	t.Parallel()
	harness.Refused(t, harness.HTTP(`server { listen unix:{{prefix}}/s transparent; }`), `"transparent" needs a TCP address`)
	harness.Refused(t, `events {} stream { server { listen 127.0.0.1:53 udp transparent; return x; } }`, `"transparent" needs a TCP address`)
}
