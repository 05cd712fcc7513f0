package errlog

import "sync/atomic"

var written [Debug + 1]atomic.Uint64

// Written counts the process's lines of a level. One that went to several logs counts once.
func Written(level Level) uint64 { return written[level].Load() }
