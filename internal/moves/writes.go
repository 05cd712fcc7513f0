package moves

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// maxKeys is how many different writes of one command make its keys count as
// data, such as a counter for each client, and not as a fixed set of rows.
const maxKeys = 16

var seed = maphash.MakeSeed()

// notWrites are the common commands that leave nothing that a move could lose.
var notWrites = strings.Fields(`asking auth client cluster command dbsize discard echo exec exists get hello
	hexists hget hgetall hkeys hlen hmget hscan hvals info keys lindex llen lrange mget multi ping pttl quit readonly
	role scan scard select sentinel sismember smembers sscan time ttl type unwatch wait watch xlen xrange xread
	zcard zcount zrange zrangebyscore zrevrange zscan zscore
	blpop brpop del hdel lpop lrem ltrim rpop srem unlink xack xdel xtrim zrem zremrangebyrank zremrangebyscore`)

// additions are the commands that buffers are drained with. None is taken for a row.
var additions = strings.Fields("append hincrby hincrbyfloat incrby incrbyfloat lpush pfadd publish rpush xadd zincrby")

// writes records which commands a timer has sent to one server, with hashes of
// their keys. More than maxKeys hashes stand for any key.
type writes map[string][]uint64

func (w *writes) add(words []string) {
	if len(words) < 2 {
		return
	}
	name := strings.ToLower(words[0])
	if slices.Contains(notWrites, name) {
		return
	}
	key := [2]string{words[1]}
	if len(words) > 2 && (name == "hset" || name == "hmset" || name == "hsetnx") {
		key[1] = words[2]
	}
	w.put(name, maphash.Comparable(seed, key))
}

func (w *writes) put(name string, key uint64) {
	if *w == nil {
		*w = writes{}
	}
	keys, known := (*w)[name]
	if (known || len(*w) < maxKeys) && len(keys) <= maxKeys && !slices.Contains(keys, key) {
		(*w)[strings.Clone(name)] = append(keys, key)
	}
}

func (w *writes) merge(other writes) {
	for name, keys := range other {
		for _, key := range keys {
			w.put(name, key)
		}
	}
}

// compare reports whether w has some of the earlier writes, and lacks some.
func (w writes) compare(earlier writes) (repeats, lacks bool) {
	for name, keys := range earlier {
		rows := len(keys) <= maxKeys && !slices.Contains(additions, name)
		for _, key := range keys {
			has := slices.Contains(w[name], key)
			repeats, lacks = repeats || has, lacks || rows && !has
		}
	}
	return repeats, lacks
}

// omits reports whether w has the marks of a heartbeat whose row is missing: it
// repeats one earlier write and leaves out another. What other timers wrote counts
// only if w repeats some of it.
func (w writes) omits(own writes, inherited []writes) bool {
	for _, earlier := range append([]writes{own}, inherited...) {
		if repeats, lacks := w.compare(earlier); repeats && lacks {
			return true
		}
	}
	return false
}

// commands yields the first three words of each command in data, which may be cut short.
func commands(data []byte) iter.Seq[[]string] {
	const wanted = 3
	return func(yield func([]string) bool) {
		for len(data) > 0 {
			var line []byte
			line, data, _ = bytes.Cut(data, []byte("\n"))
			var words []string
			count, isArray := sizeAfter(line, "*")
			if !isArray {
				words = strings.Fields(string(line))
			}
			for ; count > 0 && len(data) > 0; count-- {
				line, data, _ = bytes.Cut(data, []byte("\n"))
				size, _ := sizeAfter(line, "$")
				size = min(size, len(data))
				if len(words) < wanted {
					words = append(words, string(data[:size]))
				}
				data = data[min(size+len("\r\n"), len(data)):]
			}
			if !yield(words[:min(len(words), wanted)]) {
				return
			}
		}
	}
}

func sizeAfter(line []byte, mark string) (int, bool) {
	digits, marked := bytes.CutPrefix(bytes.TrimSpace(line), []byte(mark))
	size, err := strconv.Atoi(string(digits))
	if !marked || err != nil || size < 0 {
		return 0, false
	}
	return size, true
}
