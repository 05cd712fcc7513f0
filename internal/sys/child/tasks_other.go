//go:build !linux

package child

import (
	"math"
	"os/exec"
)

// TaskRoom has no limit to report: only Linux counts threads as processes.
func TaskRoom() int { return math.MaxInt }

func awaitExit(int) {}

// StartUnmasked is Start.
func StartUnmasked(cmd *exec.Cmd) (*Process, error) { return Start(cmd) }

// ReserveThreadID returns UnusedID, since threads here have no process ids.
func ReserveThreadID(<-chan struct{}) int { return UnusedID() }
