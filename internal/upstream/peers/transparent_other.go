//go:build !linux

package peers

import "syscall"

func makeTransparent(int, bool) error { return syscall.ENOPROTOOPT }
