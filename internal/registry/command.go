package registry

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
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
Exits with 0 if one is alive, 1 if none is, and 2 if the registry cannot be read.

Options:
  --redis URL       redis://[USER:PASSWORD@]HOST:PORT[/DB], or rediss:// for TLS.
                    With ?master_name=NAME the host is a Sentinel; with
                    ?addr=HOST:PORT and no master, the hosts are a Cluster.
                    REDISCLI_AUTH gives the password if the URL has none.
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
	url, rowsKey, beatsKey string
	maxAge, interval       time.Duration
	watch, json            bool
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
	flags.StringVar(&o.rowsKey, "rows", defaultRows, "")
	flags.StringVar(&o.beatsKey, "beats", defaultBeats, "")
	flags.DurationVar(&o.maxAge, "max-age", 15*time.Second, "")
	flags.DurationVar(&o.interval, "interval", time.Second, "")
	flags.BoolVar(&o.watch, "watch", false, "")
	flags.BoolVar(&o.json, "json", false, "")
	switch err := flags.Parse(args); {
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.url == "":
		return nil, errors.New("--redis is required")
	case o.interval <= 0 || o.maxAge <= 0:
		return nil, errors.New("--interval and --max-age must be above 0")
	}
	return o, nil
}

func connect(text string) (redis.UniversalClient, error) {
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	address, err := url.Parse(text)
	if err != nil {
		return nil, errors.New("--redis is not a URL") // its own text would show the password
	}
	password, hasPassword := address.User.Password()
	if !hasPassword {
		password = os.Getenv("REDISCLI_AUTH")
	}
	switch query := address.Query(); {
	case query.Has("master_name"):
		o, err := redis.ParseFailoverURL(text)
		if err != nil {
			return nil, err
		}
		if o.Password == "" {
			o.Username, o.Password = address.User.Username(), password
		}
		return redis.NewFailoverClient(o), nil
	case query.Has("addr"):
		o, err := redis.ParseClusterURL(text)
		if err != nil {
			return nil, err
		}
		o.Password = password
		return redis.NewClusterClient(o), nil
	}
	o, err := redis.ParseURL(text)
	if err != nil {
		return nil, err
	}
	o.Password, o.DialerRetries = password, 1
	return redis.NewClient(o), nil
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
		fmt.Fprintln(os.Stderr, "gateway registry:", err)
		return failed
	case found.Alive == 0:
		return noneAlive
	}
	return someAlive
}
