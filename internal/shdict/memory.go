package shdict

import "golang.org/x/sys/unix"

func mapMemory(size int) ([]byte, error) {
	mapping, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	avoidHugePages(mapping)
	return mapping, nil
}

func unmapMemory(mapping []byte) {
	_ = unix.Munmap(mapping) // fails only for a slice that Mmap did not return
}
