package child

import (
	"bytes"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestOrphansAreReapedAndStatusesKept(t *testing.T) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Skip("cannot adopt orphans:", err)
	}
	ReapOrphans()
	var all sync.WaitGroup
	for code := range 20 {
		all.Go(func() {
			var out bytes.Buffer
			cmd := exec.Command("sh", "-c", "sleep 0.05 & echo $!; exit "+strconv.Itoa(code))
			cmd.Stdout = &out
			p, err := Start(cmd)
			if err != nil {
				t.Error(err)
				return
			}
			if state, err := p.Wait(); state == nil || state.ExitCode() != code {
				t.Errorf("got %v (%v), want status %d", state, err, code)
			}
			orphan := "/proc/" + strings.TrimSpace(out.String())
			for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
				if _, err := os.Stat(orphan); err != nil {
					return
				}
			}
			t.Errorf("%s is still a zombie", orphan)
		})
	}
	all.Wait()
}
