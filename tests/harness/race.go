//go:build race

package harness

// Race says whether the tests, and so the gateway, have the race detector.
const Race = true
