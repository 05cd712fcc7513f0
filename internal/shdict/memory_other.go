//go:build !linux

package shdict

func avoidHugePages([]byte) {}
