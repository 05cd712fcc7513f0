// Package aesmode runs AES in the modes that OpenSSL names, with OpenSSL's
// padding and key derivation, so that data encrypted under OpenResty opens here.
// It knows nothing of Lua.
package aesmode

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"hash"
	"slices"
)

// TagSize is the length of a GCM tag.
const TagSize = 16

// Known reports whether mode is one that New takes.
func Known(mode string) bool {
	return slices.Contains([]string{"ecb", "cbc", "cfb1", "cfb8", "cfb128", "ofb", "ctr", "gcm"}, mode)
}

// DeriveKey is OpenSSL's EVP_BytesToKey: it stretches a password into n bytes,
// of which the key comes first and then the IV.
func DeriveKey(h hash.Hash, password, salt []byte, rounds, n int) []byte {
	var out, block []byte
	for len(out) < n {
		block = slices.Concat(block, password, salt)
		for range max(rounds, 1) {
			h.Reset()
			_, _ = h.Write(block) // a hash never fails
			block = h.Sum(block[:0])
		}
		out = append(out, block...)
	}
	return out[:n]
}

// Cipher holds a key, an IV and a mode. Every call starts afresh from the IV, so
// it is safe for concurrent use.
type Cipher struct {
	mode    string
	block   cipher.Block
	gcm     cipher.AEAD
	iv      []byte
	padding bool
}

// New returns a cipher. GCM takes the IV at its own length; the other modes cut
// it to one block, or fill it with zeros. Padding applies to ECB and CBC alone.
func New(mode string, key, iv []byte, padding bool) (c *Cipher, err error) {
	c = &Cipher{mode: mode, iv: iv, padding: padding && (mode == "ecb" || mode == "cbc")}
	c.block, err = aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	if mode == "gcm" {
		c.gcm, err = cipher.NewGCMWithNonceSize(c.block, len(iv))
		return c, err
	}
	c.iv = make([]byte, aes.BlockSize)
	copy(c.iv, iv)
	return c, nil
}

// Authenticated reports whether the cipher makes and checks a tag.
func (c *Cipher) Authenticated() bool { return c.gcm != nil }

// Encrypt returns the ciphertext, and in GCM the tag. It fails if an unpadded
// block mode is given part of a block.
func (c *Cipher) Encrypt(plain, additional string) (out, tag []byte, ok bool) {
	out = []byte(plain)
	if c.gcm != nil {
		out = c.gcm.Seal(out[:0], c.iv, out, []byte(additional))
		return out[:len(plain)], out[len(plain):], true
	}
	if c.padding {
		out = Pad(out, aes.BlockSize)
	}
	return out, nil, c.transform(out, true)
}

// Decrypt returns the plaintext. It fails on a wrong length, padding or tag.
func (c *Cipher) Decrypt(sealed, tag, additional string) ([]byte, bool) {
	out := []byte(sealed)
	if c.gcm != nil {
		if len(tag) < TagSize {
			return nil, false
		}
		out, err := c.gcm.Open(nil, c.iv, append(out, tag[:TagSize]...), []byte(additional))
		return out, err == nil
	}
	if !c.transform(out, false) {
		return nil, false
	}
	if c.padding {
		return Unpad(out, aes.BlockSize)
	}
	return out, true
}

// Pad appends PKCS #7 padding.
func Pad(b []byte, blockSize int) []byte {
	n := blockSize - len(b)%blockSize
	return append(b, bytes.Repeat([]byte{byte(n)}, n)...)
}

// Unpad removes PKCS #7 padding from whole blocks.
func Unpad(b []byte, blockSize int) ([]byte, bool) {
	if len(b) == 0 {
		return nil, false
	}
	n := int(b[len(b)-1])
	if n < 1 || n > blockSize {
		return nil, false
	}
	return b[:len(b)-n], subtle.ConstantTimeCompare(b[len(b)-n:], bytes.Repeat([]byte{byte(n)}, n)) == 1
}

// Transform encrypts or decrypts b in place with any block cipher, without padding.
// The IV is one block long, in ECB too. It fails if a block mode is given part of a block.
func Transform(mode string, block cipher.Block, iv, b []byte, encrypt bool) bool {
	return (&Cipher{mode: mode, block: block, iv: iv}).transform(b, encrypt)
}

// transform encrypts or decrypts b in place.
func (c *Cipher) transform(b []byte, encrypt bool) bool {
	switch c.mode {
	case "ctr":
		cipher.NewCTR(c.block, c.iv).XORKeyStream(b, b)
	case "cfb1":
		c.bitFeedback(b, encrypt)
	case "cfb8":
		c.feedback(b, 1, encrypt)
	case "cfb128", "ofb":
		c.feedback(b, len(c.iv), encrypt)
	default:
		if len(b)%len(c.iv) != 0 {
			return false
		}
		c.blocks(b, encrypt)
	}
	return true
}

func (c *Cipher) blocks(b []byte, encrypt bool) {
	switch {
	case c.mode == "cbc" && encrypt:
		cipher.NewCBCEncrypter(c.block, c.iv).CryptBlocks(b, b)
	case c.mode == "cbc":
		cipher.NewCBCDecrypter(c.block, c.iv).CryptBlocks(b, b)
	default:
		for block := range slices.Chunk(b, len(c.iv)) {
			if encrypt {
				c.block.Encrypt(block, block)
			} else {
				c.block.Decrypt(block, block)
			}
		}
	}
}

// feedback is CFB on segments of size bytes, or OFB. Go has no CFB8, and has
// deprecated its CFB and OFB.
func (c *Cipher) feedback(b []byte, size int, encrypt bool) {
	register, stream := slices.Clone(c.iv), make([]byte, len(c.iv))
	for segment := range slices.Chunk(b, size) {
		c.block.Encrypt(stream, register)
		copy(register, register[size:])
		tail := register[len(c.iv)-size:]
		copy(tail, segment) // the ciphertext, when decrypting
		subtle.XORBytes(segment, segment, stream)
		if c.mode == "ofb" {
			copy(tail, stream)
		} else if encrypt {
			copy(tail, segment)
		}
	}
}

// bitFeedback is CFB on single bits.
func (c *Cipher) bitFeedback(b []byte, encrypt bool) {
	register, stream := slices.Clone(c.iv), make([]byte, len(c.iv))
	for i := range b {
		for bit := 7; bit >= 0; bit-- {
			c.block.Encrypt(stream, register)
			carry := b[i] >> bit & 1
			b[i] ^= stream[0] >> 7 << bit
			if encrypt {
				carry = b[i] >> bit & 1
			}
			for j := len(register) - 1; j >= 0; j-- {
				register[j], carry = register[j]<<1|carry, register[j]>>7
			}
		}
	}
}
