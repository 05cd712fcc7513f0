//go:build !linux

package upstream

import "syscall"

func makeTransparent(int, bool) error { return syscall.ENOPROTOOPT }
