package registry

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// CubeProxy's keys.
const (
	defaultRows  = "cube:v1:shared:cube_proxy:registry"
	defaultBeats = "cube:v1:shared:cube_proxy:heartbeat"
)

const usage = `Usage: gateway registry --redis URL [options]

Lists the proxies in a registry, with the age of each one's last heartbeat.
A proxy is alive if it has both a row and a recent beat.
Exits with 0 if one is alive, 1 if none is, and 2 if the registry cannot be read.

Options:
  --redis URL       redis://[[USER:]PASSWORD@]HOST:PORT[/DB], or rediss:// for TLS.
                    With ?master_name=NAME the host is a Sentinel; with
                    ?addr=HOST:PORT and no master, the hosts are a Cluster.
                    REDISCLI_AUTH gives the password if the URL has none.
                    Sentinels and their master get the same password, unless
                    &username= and &password= give the master's.
  --id ID           list only this proxy, and exit with 0 only if it is alive
  --watch           list again until interrupted
  --interval TIME   between listings (default 1s)
  --json            print each listing as one line of JSON
  --rows KEY        the hash of rows (default ` + defaultRows + `)
  --beats KEY       the sorted set of beats (default ` + defaultBeats + `)
  --max-age TIME    the oldest beat that counts as alive (default 15s)

Examples:
  gateway registry --redis redis://127.0.0.1:6379/0
  gateway registry --redis 127.0.0.1:6379 --watch --rows example:registry --beats example:heartbeats
`

type options struct {
	url, id, rowsKey, beatsKey string
	maxAge, interval           time.Duration
	watch, json                bool
}

// The exit statuses.
const (
	someAlive = iota
	noneAlive
	failed
)

func parse(args []string) (*options, error) {
	o, flags := new(options), flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.url, "redis", "", "")
	flags.Func("id", "", func(id string) error {
		if id == "" {
			return errors.New("it is empty") // an unset shell variable must not mean any proxy
		}
		o.id = id
		return nil
	})
	flags.StringVar(&o.rowsKey, "rows", defaultRows, "")
	flags.StringVar(&o.beatsKey, "beats", defaultBeats, "")
	flags.DurationVar(&o.maxAge, "max-age", 15*time.Second, "")
	flags.DurationVar(&o.interval, "interval", time.Second, "")
	flags.BoolVar(&o.watch, "watch", false, "")
	flags.BoolVar(&o.json, "json", false, "")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return nil, err
	case err != nil && slices.ContainsFunc(args, func(arg string) bool { return arg != o.url && mayHoldPassword(arg) }):
		return nil, errors.New("an option is unknown or has a bad value; the URL goes after --redis, in quotes")
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		return nil, fmt.Errorf("argument %d is not an option; the URL goes after --redis, in quotes", len(args)-flags.NArg()+1)
	case o.url == "":
		return nil, errors.New("--redis is required")
	case o.interval <= 0 || o.maxAge <= 0:
		return nil, errors.New("--interval and --max-age must be above 0")
	}
	return o, nil
}

// mayHoldPassword reports whether an argument looks like a URL with a password, or the end of one.
func mayHoldPassword(arg string) bool {
	return strings.Contains(arg, "@") || strings.Contains(arg, "://") || strings.Contains(arg, "password=")
}

// Main runs the command with the arguments after "registry", and returns the exit status.
func Main(args []string) int {
	logging.Disable()
	o, err := parse(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
		return 0
	}
	var client redis.UniversalClient
	if err == nil {
		client, err = connect(o.url)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "gateway registry: %v\nTry `gateway registry --help`.\n", err)
		return failed
	}
	defer func() { _ = client.Close() }() // nothing was written
	if !o.watch {
		return list(client, o)
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for {
		if !o.json {
			fmt.Println("\n" + time.Now().Format(time.TimeOnly))
		}
		status := list(client, o)
		select {
		case <-interrupted.Done():
			return status
		case <-time.After(o.interval):
		}
	}
}

func list(client redis.Cmdable, o *options) int {
	found, err := read(context.Background(), client, o)
	if err == nil && o.json {
		err = json.NewEncoder(os.Stdout).Encode(found)
	} else if err == nil {
		err = found.writeTable(os.Stdout)
	}
	switch {
	case err != nil:
		fmt.Fprintln(os.Stderr, "gateway registry:", explain(err))
		return failed
	case found.Alive == 0:
		return noneAlive
	}
	return someAlive
}
