package script

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"gateway/internal/luart"
)

// startProfile samples a runtime until stop, which writes the file and returns the
// exit status to use in place of the one that it is given. With onSignal, an interrupt
// writes it too, and ends the process.
func startProfile(path string, runtime *luart.Runtime, onSignal bool) (stop func(status int) int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("--profile: %w", err)
	}
	running, end := context.WithCancel(context.Background())
	written := make(chan struct{})
	var failure error
	go func() {
		defer close(written)
		failure = errors.Join(luart.Profile(running, func() []*luart.Runtime { return []*luart.Runtime{runtime} }, file), file.Close())
	}()
	stop = func(status int) int {
		end()
		<-written
		if failure != nil {
			fmt.Fprintln(os.Stderr, "gateway run: --profile:", failure)
			return max(status, 1)
		}
		return status
	}
	if onSignal {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		go func() { os.Exit(stop(128 + int((<-signals).(syscall.Signal)))) }()
	}
	return stop, nil
}
