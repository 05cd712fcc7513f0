package passwd

import (
	"math/bits"
	"strings"
)

// The tables of DES (FIPS 46-3). crypto/des cannot serve, because crypt(3)
// lets the salt change the cipher's expansion step.
var (
	keyChoice = []uint8{
		57, 49, 41, 33, 25, 17, 9, 1, 58, 50, 42, 34, 26, 18, 10, 2, 59, 51, 43, 35, 27, 19, 11, 3, 60, 52, 44, 36,
		63, 55, 47, 39, 31, 23, 15, 7, 62, 54, 46, 38, 30, 22, 14, 6, 61, 53, 45, 37, 29, 21, 13, 5, 28, 20, 12, 4,
	}
	roundKeyChoice = []uint8{
		14, 17, 11, 24, 1, 5, 3, 28, 15, 6, 21, 10, 23, 19, 12, 4, 26, 8, 16, 7, 27, 20, 13, 2,
		41, 52, 31, 37, 47, 55, 30, 40, 51, 45, 33, 48, 44, 49, 39, 56, 34, 53, 46, 42, 50, 36, 29, 32,
	}
	keyShifts        = [16]int{1, 1, 2, 2, 2, 2, 2, 2, 1, 2, 2, 2, 2, 2, 2, 1}
	roundPermutation = []uint8{
		16, 7, 20, 21, 29, 12, 28, 17, 1, 15, 23, 26, 5, 18, 31, 10, 2, 8, 24, 14, 32, 27, 3, 9, 19, 13, 30, 6, 22, 11, 4, 25,
	}
	finalPermutation = []uint8{
		40, 8, 48, 16, 56, 24, 64, 32, 39, 7, 47, 15, 55, 23, 63, 31, 38, 6, 46, 14, 54, 22, 62, 30, 37, 5, 45, 13, 53, 21, 61, 29,
		36, 4, 44, 12, 52, 20, 60, 28, 35, 3, 43, 11, 51, 19, 59, 27, 34, 2, 42, 10, 50, 18, 58, 26, 33, 1, 41, 9, 49, 17, 57, 25,
	}
	// Each row of an S-box is sixteen hexadecimal digits.
	sBoxes = [8][4]uint64{
		{0xe4d12fb83a6c5907, 0x0f74e2d1a6cb9538, 0x41e8d62bfc973a50, 0xfc8249175b3ea06d},
		{0xf18e6b34972dc05a, 0x3d47f28ec01a69b5, 0x0e7ba4d158c6932f, 0xd8a13f42b67c05e9},
		{0xa09e63f51dc7b428, 0xd709346a285ecbf1, 0xd6498f30b12c5ae7, 0x1ad069874fe3b52c},
		{0x7de3069a1285bc4f, 0xd8b56f03472c1ae9, 0xa690cb7df13e5284, 0x3f06a1d8945bc72e},
		{0x2c417ab6853fd0e9, 0xeb2c47d150fa3986, 0x421bad78f9c5630e, 0xb8c71e2d6f09a453},
		{0xc1af92680d34e75b, 0xaf427c9561de0b38, 0x9ef528c3704a1db6, 0x432c95fabe17608d},
		{0x4b2ef08d3c975a61, 0xd0b7491ae35c2f86, 0x14bdc37eaf680592, 0x6bd814a7950fe23c},
		{0xd2846fb1a93e50c7, 0x1fd8a374c56b0e92, 0x7b419ce206adf358, 0x21e74a8dfc90356b},
	}
)

// permute picks bits of a value that is width bits wide, counted from 1 at the top.
func permute(value uint64, width uint8, table []uint8) uint64 {
	var out uint64
	for _, bit := range table {
		out = out<<1 | value>>(width-bit)&1
	}
	return out
}

func roundKeys(password string) (keys [16]uint64) {
	password, _, _ = strings.Cut(password, "\x00")
	var key uint64
	for i := range min(len(password), 8) {
		key |= uint64(password[i]<<1) << (56 - 8*i)
	}
	const half = 1<<28 - 1
	key = permute(key, 64, keyChoice)
	high, low := key>>28, key&half
	for round, n := range keyShifts {
		high, low = (high<<n|high>>(28-n))&half, (low<<n|low>>(28-n))&half
		keys[round] = permute(high<<28|low, 56, roundKeyChoice)
	}
	return keys
}

// feistel is DES's round function. swaps marks the bits that the salt exchanges
// between the halves of the expansion.
func feistel(half uint32, key, swaps uint64) uint32 {
	var wide, out uint64
	for i := range 8 {
		wide = wide<<6 | uint64(bits.RotateLeft32(half, 4*i+5)&63)
	}
	differing := (wide>>24 ^ wide) & swaps
	wide ^= differing<<24 ^ differing ^ key
	for i, box := range sBoxes {
		six := wide >> (42 - 6*i) & 63
		out = out<<4 | box[six>>4&2|six&1]>>(60-4*(six>>1&15))&15
	}
	return uint32(permute(out, 32, roundPermutation))
}

func desCrypt(salt, password string) string {
	saltBits := strings.IndexByte(alphabet, salt[0]) | strings.IndexByte(alphabet, salt[1])<<6
	swaps, keys := uint64(bits.Reverse32(uint32(saltBits))>>8), roundKeys(password)
	var left, right uint32
	for range 25 {
		for _, key := range keys {
			left, right = right, left^feistel(right, key, swaps)
		}
		left, right = right, left
	}
	block, out := permute(uint64(left)<<32|uint64(right), 64, finalPermutation), []byte(salt)
	for range 11 {
		out = append(out, alphabet[block>>58])
		block <<= 6
	}
	return string(out)
}
