package shdict

import "golang.org/x/sys/unix"

// avoidHugePages keeps a dictionary with one key from costing 2 MiB.
func avoidHugePages(mapping []byte) {
	_ = unix.Madvise(mapping, unix.MADV_NOHUGEPAGE) // a kernel without huge pages refuses
}
