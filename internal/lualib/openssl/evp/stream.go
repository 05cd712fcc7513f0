package evp

import (
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"golang.org/x/crypto/chacha20"
	"golang.org/x/crypto/chacha20poly1305"

	"gateway/internal/lualib/aesmode"
)

// MinTagSize is the shortest tag that authenticates a message. OpenSSL takes a
// single byte, which can be guessed, and scripts pass on what a client sent.
const MinTagSize = 8

const chachaBlockSize = 64

var (
	errBadDecrypt  = errors.New("bad decrypt")
	errFinalBlock  = errors.New("wrong final block length")
	errNotAEAD     = errors.New("the cipher has no authentication")
	errTagLength   = errors.New("invalid tag length")
	errStreamEnded = errors.New("the message has ended")
)

// A Stream encrypts or decrypts one message, in parts.
type Stream struct {
	// Padding applies to ECB and CBC. It is on at first.
	Padding bool

	mode           string
	encrypt, ended bool
	key            []byte
	block          cipher.Block
	// register is the IV of the block that pending begins. The modes without padding
	// have already given out pending's bytes, and do that block again with more input.
	register, pending []byte

	// Go's AEADs take whole messages, so the plaintext is kept until the tag is due.
	aead                     cipher.AEAD
	nonce, additional, plain []byte
	tag                      []byte
}

// Start begins a message.
func (c *Cipher) Start(key, iv []byte, encrypt bool) (s *Stream, err error) {
	if len(key) != c.KeySize {
		return nil, errKeyLength
	}
	if c.IVSize > 0 && len(iv) != c.IVSize {
		return nil, errors.New("invalid iv length")
	}
	s = &Stream{Padding: true, mode: c.mode, encrypt: encrypt, key: key, register: slices.Clone(iv), nonce: iv}
	if c.newBlock != nil {
		s.block, err = c.newBlock(key)
		if err != nil {
			return nil, err
		}
	}
	switch c.mode {
	case "ecb":
		s.register = make([]byte, c.BlockSize)
	case "gcm":
		s.mode, s.register = "ctr", slices.Concat(iv, []byte{0, 0, 0, 2})
		s.aead, err = cipher.NewGCM(s.block)
	case "poly1305":
		s.mode, s.register = "chacha", slices.Concat([]byte{1, 0, 0, 0}, iv)
		s.aead, err = chacha20poly1305.New(key)
	}
	return s, err
}

// Clone returns a copy that goes on by itself.
func (s *Stream) Clone() *Stream {
	c := *s
	c.register, c.additional, c.plain = slices.Clone(s.register), slices.Clone(s.additional), slices.Clone(s.plain)
	return &c
}

// Size returns how many bytes of the message are kept.
func (s *Stream) Size() int { return len(s.plain) + len(s.additional) }

func (s *Stream) wholeBlocks() bool { return s.mode == "ecb" || s.mode == "cbc" }

// Update takes a part of the message, and returns what is ready.
func (s *Stream) Update(part []byte) ([]byte, error) {
	if s.ended {
		return nil, errStreamEnded
	}
	if s.mode == "wrap" {
		return s.wrap(part)
	}
	size := len(s.register)
	if s.mode == "chacha" {
		size = chachaBlockSize
	}
	in := slices.Concat(s.pending, part)
	whole := len(in) / size * size
	from, to := len(s.pending), len(in)
	if s.wholeBlocks() {
		if s.Padding && !s.encrypt && whole == len(in) {
			whole = max(whole-size, 0) // the last block may be the padding
		}
		from, to = 0, whole
	}
	out := slices.Clone(in[:to])
	if err := s.transform(out); err != nil {
		return nil, err
	}
	if whole > 0 {
		s.advance(in[whole-size:whole], out[whole-size:whole], whole/size)
	}
	s.pending = slices.Clone(in[whole:])
	if s.aead != nil && s.encrypt {
		s.plain = append(s.plain, part...)
	} else if s.aead != nil {
		s.plain = append(s.plain, out[from:]...)
	}
	return out[from:], nil
}

func (s *Stream) transform(b []byte) error {
	if s.mode != "chacha" {
		if !aesmode.Transform(s.mode, s.block, s.register, b, s.encrypt) {
			return errFinalBlock
		}
		return nil
	}
	counter := binary.LittleEndian.Uint32(s.register)
	if uint64(counter)+uint64(len(b)/chachaBlockSize) >= math.MaxUint32 {
		return errors.New("the block counter overflows")
	}
	c, err := chacha20.NewUnauthenticatedCipher(s.key, s.register[4:])
	if err == nil {
		c.SetCounter(counter)
		c.XORKeyStream(b, b)
	}
	return err
}

// advance moves the register past some blocks, given the last of them before and after the cipher.
func (s *Stream) advance(in, out []byte, blocks int) {
	switch r := s.register; {
	case s.mode == "chacha":
		binary.LittleEndian.PutUint32(r, binary.LittleEndian.Uint32(r)+uint32(blocks))
	case s.mode == "ctr":
		low, carry := bits.Add64(binary.BigEndian.Uint64(r[8:]), uint64(blocks), 0)
		binary.BigEndian.PutUint64(r, binary.BigEndian.Uint64(r)+carry)
		binary.BigEndian.PutUint64(r[8:], low)
	case s.mode == "ofb":
		subtle.XORBytes(r, in, out)
	case s.encrypt:
		copy(r, out)
	default:
		copy(r, in)
	}
}

// Final ends the message, and returns the rest of it. When decrypting, it checks the padding or the tag.
func (s *Stream) Final() ([]byte, error) {
	if s.ended {
		return nil, errStreamEnded
	}
	if s.aead != nil {
		return nil, s.authenticate()
	}
	if !s.wholeBlocks() {
		return nil, nil
	}
	size, last := len(s.register), slices.Clone(s.pending)
	if s.Padding && s.encrypt {
		last = aesmode.Pad(last, size)
	}
	if s.transform(last) != nil || s.Padding && len(last) == 0 {
		return nil, errFinalBlock
	}
	s.ended = true
	if !s.Padding || s.encrypt {
		return last, nil
	}
	plain, ok := aesmode.Unpad(last, size)
	if !ok {
		return nil, errBadDecrypt
	}
	return plain, nil
}

func (s *Stream) authenticate() error {
	tag := s.aead.Seal(nil, s.nonce, s.plain, s.additional)[len(s.plain):]
	s.ended, s.plain = true, nil
	if s.encrypt {
		s.tag = slices.Clone(tag)
	} else if s.tag == nil || subtle.ConstantTimeCompare(tag[:len(s.tag)], s.tag) != 1 {
		return errBadDecrypt
	}
	return nil
}

// AddData adds to the data that is authenticated without being encrypted.
func (s *Stream) AddData(b []byte) error {
	switch {
	case s.aead == nil:
		return errNotAEAD
	case s.ended:
		return errStreamEnded
	}
	s.additional = append(s.additional, b...)
	return nil
}

// SetTag gives the tag that Final checks.
func (s *Stream) SetTag(tag []byte) error {
	switch {
	case s.aead == nil:
		return errNotAEAD
	case s.encrypt:
		return errors.New("tag not needed")
	case s.ended:
		return errStreamEnded
	case len(tag) < MinTagSize || len(tag) > s.aead.Overhead():
		return errTagLength
	}
	s.tag = tag
	return nil
}

// Tag returns the first n bytes of an encrypted message's tag.
func (s *Stream) Tag(n int) ([]byte, error) {
	switch {
	case s.aead == nil:
		return nil, errNotAEAD
	case !s.encrypt || !s.ended:
		return nil, errors.New("tag not set")
	case n < 1 || n > len(s.tag):
		return nil, errTagLength
	}
	return s.tag[:n], nil
}

// wrap is RFC 3394. As in OpenSSL, each part is a whole key.
func (s *Stream) wrap(part []byte) ([]byte, error) {
	b := slices.Clone(part)
	if s.encrypt {
		b = slices.Concat(s.register, part)
	}
	if len(b)%8 != 0 || len(b) < 24 {
		return nil, errors.New("invalid input length")
	}
	words, block := len(b)/8-1, slices.Concat(b[:8], make([]byte, 8))
	mix := func(step int) { binary.BigEndian.PutUint64(block, binary.BigEndian.Uint64(block)^uint64(step)) }
	for i := range 6 * words {
		step := i + 1
		if !s.encrypt {
			step = 6*words - i
		}
		word := b[8+(step-1)%words*8:][:8]
		copy(block[8:], word)
		if s.encrypt {
			s.block.Encrypt(block, block)
			mix(step)
		} else {
			mix(step)
			s.block.Decrypt(block, block)
		}
		copy(word, block[8:])
	}
	if s.encrypt {
		copy(b, block[:8])
		return b, nil
	}
	if subtle.ConstantTimeCompare(block[:8], s.register) != 1 {
		return nil, errBadDecrypt
	}
	return b[8:], nil
}
