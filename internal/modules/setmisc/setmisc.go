// Package setmisc is OpenResty's set-misc module: directives that compute a
// variable, as steps of the rewrite module's script. The encodings that
// ndk.set_var also offers live in textfilter.
package setmisc

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"maps"
	"math/big"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/textfilter"
	"gateway/internal/luart/stdlib/ctime"
	"gateway/internal/modules/rewrite"
	"gateway/internal/sys/errlog"
)

// function computes a value from a directive's arguments, less the target.
type function func(args []string) (string, error)

// Module returns the module.
func Module() *config.Module {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	rows := []config.Directive{
		row("set_hmac_sha1", 2, digest(sha1.New)),
		row("set_hmac_sha256", 2, digest(sha256.New)),
		row("set_random", 2, randomNumber),
		row("set_secure_random_alphanum", 1, randomText(letters+"ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")),
		row("set_secure_random_lcalpha", 1, randomText(letters)),
		row("set_local_today", 0, func([]string) (string, error) { return time.Now().Format(time.DateOnly), nil }),
		row("set_formatted_gmt_time", 1, formattedTime(time.UTC)),
		row("set_formatted_local_time", 1, formattedTime(time.Local)),
		directive("set_if_empty", conf.Takes(2), func(l *config.Loader, n *conf.Node) error {
			return addStep(l, n, n.Args, func(args []string) (string, error) { return cmp.Or(args[0], args[1]), nil })
		}),
		directive("set_rotate", conf.Takes(3), func(l *config.Loader, n *conf.Node) error {
			return addStep(l, n, n.Args, rotation())
		}),
	}
	filters := textfilter.All()
	for _, name := range slices.Sorted(maps.Keys(filters)) {
		// With one argument, the target is also the source.
		rows = append(rows, directive(name, conf.Between(1, 2), func(l *config.Loader, n *conf.Node) error {
			return addStep(l, n, n.Args[len(n.Args)-1:], func(args []string) (string, error) {
				if value, ok := filters[name](args[0]); ok {
					return value, nil
				}
				return "", errors.New("invalid value")
			})
		}))
	}
	return &config.Module{Name: "set_misc", Directives: rows}
}

func directive(name string, args conf.Arity, set func(*config.Loader, *conf.Node) error) config.Directive {
	return config.Directive{Name: name, In: rewrite.Contexts, Args: args, Repeat: true, Set: set}
}

func row(name string, args int, compute function) config.Directive {
	return directive(name, conf.Takes(1+args), func(l *config.Loader, n *conf.Node) error {
		return addStep(l, n, n.Args[1:], compute)
	})
}

func addStep(l *config.Loader, n *conf.Node, sources []string, compute function) error {
	target, err := rewrite.Define(l, n.Args[0])
	if err != nil {
		return err
	}
	templates := make([]*config.Template, len(sources))
	for i, source := range sources {
		templates[i], err = l.Template(source)
		if err != nil {
			return err
		}
	}
	rewrite.Add(l, func(r *httpcore.Request) httpcore.Result {
		args := make([]string, len(templates))
		for i, template := range templates {
			args[i] = rewrite.Value(r, template)
		}
		value, err := compute(args)
		if err != nil {
			r.Logf(errlog.Error, "%s: %v", n.Name, err)
			return httpcore.Status(500)
		}
		target.Set(r, value)
		return httpcore.Next
	})
	return nil
}

func digest(algorithm func() hash.Hash) function {
	return func(args []string) (string, error) {
		mac := hmac.New(algorithm, []byte(args[0]))
		_, err := mac.Write([]byte(args[1]))
		return string(mac.Sum(nil)), err
	}
}

// bounds parses two numbers, in either order.
func bounds(args []string) (low, high int64, err error) {
	low, lowOK := conf.ParseNumber(args[0])
	high, highOK := conf.ParseNumber(args[1])
	if !lowOK || !highOK {
		return 0, 0, fmt.Errorf(`bad "from" or "to" argument: %q, %q`, args[0], args[1])
	}
	return min(low, high), max(low, high), nil
}

func randomNumber(args []string) (string, error) {
	low, high, err := bounds(args)
	return strconv.FormatUint(uint64(low)+mathrand.Uint64N(uint64(high-low)+1), 10), err
}

func randomText(alphabet string) function {
	const longest = 64
	return func(args []string) (string, error) {
		length, ok := conf.ParseNumber(args[0])
		if !ok || length < 1 || length > longest {
			return "", fmt.Errorf(`bad "length" argument: %q`, args[0])
		}
		text := make([]byte, length)
		for i := range text {
			pick, err := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet))))
			if err != nil {
				return "", err
			}
			text[i] = alphabet[pick.Int64()]
		}
		return string(text), nil
	}
}

// rotation gives the number after the variable's own or, if it has none, after the last that it gave.
func rotation() function {
	var last atomic.Int64
	last.Store(-1)
	return func(args []string) (string, error) {
		low, high, err := bounds(args[1:])
		own, hasOwn := conf.ParseNumber(args[0])
		for err == nil {
			before := last.Load()
			next := before + 1
			if hasOwn {
				next = own + 1
			}
			if next < low || next > high {
				next = low
			}
			if last.CompareAndSwap(before, next) {
				return strconv.FormatInt(next, 10), nil
			}
		}
		return "", err
	}
}

func formattedTime(zone *time.Location) function {
	return func(args []string) (string, error) {
		return string(ctime.Append(nil, args[0], time.Now().In(zone))), nil
	}
}
