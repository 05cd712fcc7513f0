package ngxapi

import (
	"slices"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/net/resp"
	"gateway/internal/sys/tracing"
)

// TimerSpans is the key to what begins the span of a run, for the timers that a block sets. It may be nil, or return nil.
var TimerSpans = config.NewSettings[func() *tracing.Span](nil)

// recordRedis adds the span of a call that has ended. It names the commands, and none of their arguments.
func recordRedis(parent *tracing.Span, sent []byte, start time.Time, failure string) {
	names, count, argument := commandNames(sent)
	if count == 0 {
		return
	}
	name := names[0]
	if count > 1 {
		name = "pipeline"
	}
	span := parent.CallSince("redis "+name, start)
	span.Text("db.system", "redis")
	span.Text("db.operation", strings.Join(names, " "))
	if count > 1 {
		span.Number("db.operation.batch.size", int64(count))
	} else if name == "CONNECT" {
		span.Text("net.peer.name", string(argument))
	}
	if failure != "" {
		span.Fail(failure)
	}
	span.End()
}

// commandNames returns the distinct names among encoded commands, the number of those, and the last word of all.
func commandNames(sent []byte) (names []string, count int, last []byte) {
	const maxNames = 16
	for nameNext := false; len(sent) > 0; {
		item, size, err := resp.Parse(sent)
		if err != nil || size > len(sent) {
			break
		}
		if nameNext && item.Kind == resp.Bulk {
			count++
			if name := commandName(item.Text); len(names) < maxNames && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		sent, nameNext, last = sent[size:], item.Kind == resp.Array, item.Text
	}
	return names, count, last
}

// commandName does not repeat a word that cannot be a name, such as a whole command given as one.
func commandName(word []byte) string {
	const longest = 32
	name := strings.ToUpper(string(word[:min(len(word), longest+1)]))
	if len(name) > longest || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-") != "" {
		return "OTHER"
	}
	return name
}

// errorCodes are Redis's own. A script's error may start with any word, such as one of its arguments.
var errorCodes = []string{
	"ASK", "BUSY", "BUSYGROUP", "BUSYKEY", "CLUSTERDOWN", "CROSSSLOT", "DENIED", "ERR", "EXECABORT", "INPROG", "INVALIDOBJ", "IOERR",
	"LOADING", "MASTERDOWN", "MISCONF", "MOVED", "NOAUTH", "NOGOODSLAVE", "NOGROUP", "NOMASTERLINK", "NOPERM", "NOPROTO", "NOQUORUM",
	"NOREPLICAS", "NOSCRIPT", "NOTBUSY", "OOM", "READONLY", "TRYAGAIN", "UNBLOCKED", "UNKILLABLE", "WRONGPASS", "WRONGTYPE",
}

// withoutArguments cuts an error from Redis to its code, such as WRONGTYPE, since the rest may quote the command.
func withoutArguments(message string) string {
	if code, _, _ := strings.Cut(message, " "); slices.Contains(errorCodes, code) {
		return code
	}
	return "error reply"
}
