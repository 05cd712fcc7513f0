// Package splitclients is ngx_http_split_clients_module: variables whose value
// is chosen by a hash. A key falls in the same share as it does in nginx.
package splitclients

import (
	"encoding/binary"
	"math"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{Name: "split_clients", Directives: []config.Directive{
		{Name: "split_clients", In: conf.HTTP | conf.Stream, Args: conf.Takes(2), Block: true, Repeat: true, Set: setSplit},
	}}
}

// whole is 100%, in the hundredths of a percent that shares are given in.
const whole = 10000

type share struct {
	below uint64 // the hashes that it takes, less those of earlier shares
	value string
}

func setSplit(l *config.Loader, n *conf.Node) error {
	source, err := l.Template(n.Args[0])
	if err != nil {
		return err
	}
	var shares []share
	var total, bound uint64
	for _, entry := range n.Block {
		size, ok := parsePercent(entry.Name)
		switch {
		case len(entry.Args) != 1 || entry.HasBlock:
			return entry.Errorf("invalid number of the split_clients parameters")
		case entry.Name == "*":
			total, bound = max(total, whole), math.MaxUint32+1
		case !ok:
			return entry.Errorf(`invalid percent value "%s"`, entry.Name)
		default:
			total, bound = total+size, bound+size*math.MaxUint32/whole
		}
		if total > whole {
			return entry.Errorf("percent total is greater than 100%%")
		}
		shares = append(shares, share{bound, entry.Args[0]})
	}
	return l.DefineComputed(n, n.Args[1], true, func(session config.Session) string {
		hash := uint64(murmur2([]byte(source.Eval(session))))
		for _, s := range shares {
			if hash < s.below {
				return s.value
			}
		}
		return ""
	})
}

func parsePercent(text string) (uint64, bool) {
	text, signed := strings.CutSuffix(text, "%")
	units, fraction, _ := strings.Cut(text, ".")
	n, ok := conf.ParseNumber(units + (fraction + "00")[:2])
	return uint64(min(n, whole+1)), signed && ok && n > 0 && len(fraction) <= 2
}

// murmur2 is the 32-bit MurmurHash2 with a seed of zero.
func murmur2(data []byte) uint32 {
	const multiplier = 0x5bd1e995
	h := uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * multiplier
		h = h*multiplier ^ (k^k>>24)*multiplier
	}
	if len(data) > 0 {
		for i, b := range data {
			h ^= uint32(b) << (8 * i)
		}
		h *= multiplier
	}
	h = (h ^ h>>13) * multiplier
	return h ^ h>>15
}
