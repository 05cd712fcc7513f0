//go:build !linux

package child

// ReapOrphans does nothing: only in a Linux container is the gateway PID 1.
func ReapOrphans() {}
