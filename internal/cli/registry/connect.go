package registry

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The parsers' own errors quote parts of the URL, which may be parts of a password.
var (
	errURL         = errors.New("--redis has a bad scheme, port, database number or option")
	errCredentials = errors.New(`--redis is ambiguous: write "%" as %25 and "?" as %3F in a password, and "@" as %40 in an option`)
)

var (
	schemePattern = regexp.MustCompile(`^[a-zA-Z]+://`)
	optionPattern = regexp.MustCompile(`\?\w+=`)
)

// server is a URL with its credentials taken out, so that no later error can show them.
type server struct{ url, username, password string }

// parseServer reads credentials as redis-cli does: a lone word is the password, and it may hold "/", "?" or "#".
func parseServer(text string) (server, error) {
	scheme := schemePattern.FindString(text)
	rest := text[len(scheme):]
	scheme = cmp.Or(scheme, "redis://")
	at := strings.LastIndexByte(rest, '@')
	if at < 0 || strings.HasPrefix(text, "unix:///") {
		return server{url: scheme + rest}, nil
	}
	username, password, hasBoth := strings.Cut(rest[:at], ":")
	if !hasBoth {
		username, password = "", username
	}
	username, usernameErr := url.PathUnescape(username)
	password, passwordErr := url.PathUnescape(password)
	if usernameErr != nil || passwordErr != nil || optionPattern.MatchString(rest[:at]) {
		return server{}, errCredentials
	}
	return server{scheme + rest[at+1:], username, password}, nil
}

func connect(text string) (redis.UniversalClient, error) {
	s, err := parseServer(text)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(s.url)
	if err != nil {
		return nil, errURL
	}
	password := cmp.Or(s.password, os.Getenv("REDISCLI_AUTH"))
	switch query := address.Query(); {
	case query.Has("master_name"):
		o, err := redis.ParseFailoverURL(s.url)
		if err != nil || o.RouteByLatency || o.RouteRandomly { // NewFailoverClient panics on these
			return nil, errURL
		}
		o.SentinelUsername, o.SentinelPassword, o.DialerRetries = s.username, password, 1
		o.Username, o.Password = cmp.Or(o.Username, s.username), cmp.Or(o.Password, password)
		if query.Has("password") {
			o.Username = query.Get("username")
		}
		return redis.NewFailoverClient(o), nil
	case query.Has("addr"):
		o, err := redis.ParseClusterURL(s.url)
		if err != nil {
			return nil, errURL
		}
		o.Username, o.Password = s.username, password
		return redis.NewClusterClient(o), nil
	}
	o, err := redis.ParseURL(s.url)
	if err != nil {
		return nil, errURL
	}
	o.Username, o.Password, o.DialerRetries = s.username, password, 1
	return redis.NewClient(o), nil
}

// explain words an error of reading the registry.
func explain(err error) string {
	if errors.Is(err, redis.Nil) { // which neither of our commands gets as a reply
		return "no Sentinel knows the master that master_name names"
	}
	// A server that lacks AUTH repeats the command's arguments.
	text, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	return text
}
