package gcpace

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func awaitPercent(t *testing.T, wanted func(uint64) bool) {
	t.Helper()
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for end := time.Now().Add(30 * time.Second); time.Now().Before(end); runtime.GC() {
		metrics.Read(sample)
		if wanted(sample[0].Value.Uint64()) {
			return
		}
	}
	t.Fatalf("the percentage stayed at %d", sample[0].Value.Uint64())
}

func TestOnlyASmallHeapGetsHeadroom(t *testing.T) {
	t.Setenv("GOGC", "")
	Start()
	awaitPercent(t, func(p uint64) bool { return p > 150 })
	large := make([]byte, 2*headroom)
	awaitPercent(t, func(p uint64) bool { return p == 100 })
	runtime.KeepAlive(large)
}
