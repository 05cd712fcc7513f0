// Package bench measures the built gateway from outside: beside nginx (make bench), as
// its input grows (make growth), and for the compiler's profile (make pgo). It owns the
// workloads, their backends and their clients, all on loopback, and checks every answer.
//
// The measurements are Go benchmarks that run once, so `go test` only checks that each
// workload still gets the right answer.
package bench
