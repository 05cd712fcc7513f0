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

// maxChoices is how many different choices of keys a heartbeat makes for one
// command: its row, its beat, or both. More are the batches of a buffer.
const maxChoices = 3

var seed = maphash.MakeSeed()

// notWrites are the common commands that leave nothing that a move could lose.
var notWrites = strings.Fields(`asking auth client cluster command dbsize discard echo exec exists get hello
	hexists hget hgetall hkeys hlen hmget hscan hvals info keys lindex llen lrange mget multi ping pttl quit readonly
	role scan scard select sentinel sismember smembers sscan time ttl type unwatch wait watch xlen xrange xread
	zcard zcount zrange zrangebyscore zrevrange zscan zscore
	blpop brpop del hdel lpop lrem ltrim rpop srem unlink xack xdel xtrim zrem zremrangebyrank zremrangebyscore`)

// additions are the commands that buffers are drained with. None is taken for a row.
var additions = strings.Fields("append hincrby hincrbyfloat incrby incrbyfloat lpush pfadd publish rpush xadd zincrby")

// writes records which commands a timer has sent to one server.
type writes map[string]*keys

// keys are those that one command has written. A choice has a bit for each hash.
type keys struct {
	hashes  []uint64
	round   uint64
	choice  uint32   // of that round
	choices []uint32 // of the rounds before it
	data    bool     // they are too many, or vary too much, to be rows
}

func (w *writes) add(words []string, round uint64) {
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
	if k := w.of(name); k != nil {
		k.choose(maphash.Comparable(seed, key), round)
	}
}

// of returns nil if there is no room for another command.
func (w *writes) of(name string) *keys {
	if *w == nil {
		*w = writes{}
	}
	if (*w)[name] == nil && len(*w) < maxKeys {
		(*w)[strings.Clone(name)] = &keys{data: slices.Contains(additions, name)}
	}
	return (*w)[name]
}

func (k *keys) choose(hash, round uint64) {
	if round != k.round {
		if !k.data && k.choice != 0 && !slices.Contains(k.choices, k.choice) {
			k.choices = append(k.choices, k.choice)
			k.data = len(k.choices) > maxChoices
		}
		k.round, k.choice = round, 0
	}
	k.choice |= k.bit(hash)
}

// bit remembers hash if there is room, and returns what stands for it in a choice.
func (k *keys) bit(hash uint64) uint32 {
	if i := slices.Index(k.hashes, hash); i >= 0 {
		return 1 << i
	}
	if len(k.hashes) == maxKeys {
		k.data = true
		return 0
	}
	k.hashes = append(k.hashes, hash)
	return 1 << (len(k.hashes) - 1)
}

func (w *writes) merge(other writes) {
	for name, earlier := range other {
		if k := w.of(name); k != nil {
			for _, hash := range earlier.hashes {
				k.bit(hash)
			}
			k.data = k.data || earlier.data
		}
	}
}

// compare reports whether w has some of the earlier writes, and lacks a row.
// A command that has gone on to a new key is writing data.
func (w writes) compare(earlier writes) (repeats, lacks bool) {
	for name, old := range earlier {
		var hashes []uint64
		if k := w[name]; k != nil {
			hashes = k.hashes
		}
		shared := 0
		for _, hash := range hashes {
			if slices.Contains(old.hashes, hash) {
				shared++
			}
		}
		repeats = repeats || shared > 0
		lacks = lacks || !old.data && shared == len(hashes) && shared < len(old.hashes)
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
