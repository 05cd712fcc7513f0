package zlib

import (
	"bytes"
	"slices"
	"testing"
)

// FuzzInflate requires the same result wherever the input is cut.
func FuzzInflate(f *testing.F) {
	for _, windowBits := range []int{15, -9, 31} {
		z, _ := newDeflater(6, windowBits)
		f.Add([]byte(z.write("text, text", flushSync)+z.write("more", flushFinish)+"rest"), uint8(2), windowBits < 0)
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8, bare bool) {
		format := detected
		if bare {
			format = raw
		}
		want, wantUsed, wantEnded, wantErr := (&inflater{format: format}).write(string(data))
		var got []byte
		z, used, ended, failed := &inflater{format: format}, 0, false, false
		for piece := range slices.Chunk(data, int(size)+1) {
			output, n, last, err := z.write(string(piece))
			got, used, ended, failed = append(got, output...), used+n, last, err != nil
		}
		if wantErr != errTooLarge && (!bytes.Equal(got, want) || used != wantUsed || ended != wantEnded || failed != (wantErr != nil)) {
			t.Errorf("in pieces %q, %d, %v, %v; whole %q, %d, %v, %v", got, used, ended, failed, want, wantUsed, wantEnded, wantErr)
		}
	})
}
