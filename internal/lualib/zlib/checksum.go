package zlib

import (
	"hash/adler32"
	"hash/crc32"
)

// An algorithm is a checksum that can go on from any value.
type algorithm struct {
	initial uint32
	update  func(sum uint32, data []byte) uint32
	// join gives the checksum of two texts from theirs, and the length of the second.
	join func(first, second uint32, length uint64) uint32
}

var (
	adler = algorithm{1, updateAdler, joinAdler}
	crc   = algorithm{0, func(sum uint32, data []byte) uint32 { return crc32.Update(sum, crc32.IEEETable, data) }, joinCRC}
)

func updateAdler(sum uint32, data []byte) uint32 {
	return joinAdler(sum, adler32.Checksum(data), uint64(len(data)))
}

func joinAdler(first, second uint32, length uint64) uint32 {
	const modulus = 65521
	carried := uint64(first&0xffff) + modulus - 1 // what the first text added to the low sum
	low := (carried + uint64(second&0xffff)) % modulus
	high := (uint64(first>>16) + uint64(second>>16) + length%modulus*carried) % modulus
	return uint32(high<<16 | low)
}

// joinCRC multiplies first by x to the power of the second text's bits.
func joinCRC(first, second uint32, length uint64) uint32 {
	for power := uint32(1) << (31 - 8); length > 0; length, power = length/2, multiply(power, power) {
		if length%2 == 1 {
			first = multiply(first, power)
		}
	}
	return first ^ second
}

// multiply works on polynomials modulo CRC-32's, with the constant term in the highest bit.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= a >> 31 * b
		b = b>>1 ^ b&1*crc32.IEEE
	}
	return product
}
