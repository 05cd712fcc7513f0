package cosocket

// A Boundary is the pattern of a receiveuntil iterator.
type Boundary struct {
	pattern   string
	inclusive bool
	// fallback[n] is the length of the longest proper prefix of pattern[:n] that
	// is also its suffix (Knuth, Morris and Pratt).
	fallback []int32
}

// NewBoundary compiles a pattern that is not empty. With inclusive, the pattern
// is returned along with the data before it.
func NewBoundary(pattern string, inclusive bool) *Boundary {
	b := &Boundary{pattern, inclusive, make([]int32, len(pattern)+1)}
	for i := 1; i < len(pattern); i++ {
		n := b.retreat(int(b.fallback[i]), pattern[i])
		if pattern[n] == pattern[i] {
			n++
		}
		b.fallback[i+1] = int32(n)
	}
	return b
}

// retreat shortens a partial match until next can extend it, or nothing is left.
func (b *Boundary) retreat(matched int, next byte) int {
	for matched > 0 && b.pattern[matched] != next {
		matched = int(b.fallback[matched])
	}
	return matched
}

// ReadUntil returns the data before the next boundary, and consumes both. If
// size is not zero, it returns early once that much is known not to be part of
// the boundary; as in nginx, a false start may make that a few bytes more.
func (s *Socket) ReadUntil(c Caller, b *Boundary, size int) (data []byte, found bool, err error) {
	scanned, matched := 0, 0
	for {
		for buf := s.Buffered(); scanned < len(buf); {
			switch next := buf[scanned]; {
			case next == b.pattern[matched]:
				scanned++
				matched++
				if matched == len(b.pattern) {
					data = s.Consume(scanned)
					if !b.inclusive {
						data = data[:scanned-matched]
					}
					return data, true, nil
				}
			case matched == 0:
				scanned++
			default:
				matched = b.retreat(matched, next)
			}
			if size > 0 && scanned-matched >= size {
				return s.Consume(scanned - matched), false, nil
			}
		}
		if err := s.Fill(c, 0); err != nil {
			return s.Consume(scanned - matched), false, err
		}
	}
}
