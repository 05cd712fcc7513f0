package transport

import (
	"sync"
	"sync/atomic"
	"testing"
)

type jobFunc func()

func (f jobFunc) run(*exchange) { f() }

// No job ends before all have begun, so one that waits must leave the queue to others.
func TestJobsThatWaitHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	var pool workerPool
	for _, count := range []int{1, 3, 200, 50} {
		var begun, ended sync.WaitGroup
		begun.Add(count)
		ended.Add(count)
		for range count {
			pool.submit(jobFunc(func() {
				begun.Done()
				begun.Wait()
				ended.Done()
			}))
		}
		ended.Wait()
	}
}

func TestEachJobRunsOnceWhileGoroutinesAreSwept(t *testing.T) {
	t.Parallel()
	var pool workerPool
	var runs [4][2000]atomic.Int32
	var ended sync.WaitGroup
	for i := range runs {
		ended.Go(func() {
			for j := range runs[i] {
				ended.Add(1)
				pool.submit(jobFunc(func() {
					runs[i][j].Add(1)
					ended.Done()
				}))
				if j%100 == 0 {
					pool.sweep()
				}
			}
		})
	}
	ended.Wait()
	for i := range runs {
		for j := range runs[i] {
			if n := runs[i][j].Load(); n != 1 {
				t.Fatalf("job %d of submitter %d ran %d times", j, i, n)
			}
		}
	}
}
