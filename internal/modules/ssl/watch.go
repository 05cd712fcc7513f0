package ssl

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

// watchVariable stands in for ssl_certificate_watch where no block has it.
const watchVariable = "GATEWAY_CERTIFICATE_WATCH"

func watchDirective() config.Directive {
	return config.Directive{
		Name: "ssl_certificate_watch", In: in, Args: conf.Takes(1), Support: conf.Extension, Note: "see [TLS](tls.md#replacing-certificates)",
		Set: func(l *config.Loader, n *conf.Node) (err error) {
			s := key.Of(l.Scope)
			s.watch = new(time.Duration)
			if n.Args[0] != "off" {
				*s.watch, err = n.Duration(0)
			}
			return err
		},
	}
}

func (s *settings) watchInterval() (time.Duration, error) {
	if s.watch != nil {
		return *s.watch, nil
	}
	text := os.Getenv(watchVariable)
	if text == "" || text == "off" {
		return 0, nil
	}
	interval, ok := conf.ParseDuration(text)
	if !ok {
		return 0, fmt.Errorf(`invalid time %q in %s`, text, watchVariable)
	}
	return interval, nil
}

// watchedPair is a certificate and key that are read again at an interval. Comparing contents
// sees every way of replacing a file, a swap of a symbolic link above it included.
type watchedPair struct {
	files    keyFiles
	interval time.Duration
	current  atomic.Pointer[tls.Certificate]
	// changed has a function for each server that uses the pair.
	changed []func()
	// seen is a digest of the last reading, and tried of the last that was acted on.
	seen, tried [sha256.Size]byte
}

var watched = config.NewState[map[keyFiles]*watchedPair]()

// watchCertificates has a server follow the files of pairs, if it is asked to.
func (s *settings) watchCertificates(l *config.Loader, server *inbound.Server, pairs []tls.Certificate) error {
	interval, err := s.watchInterval()
	if interval == 0 {
		return err
	}
	var own []*watchedPair
	var renewed atomic.Pointer[func() []tls.Certificate]
	c := l.Config
	var renewing sync.Mutex
	renew := func() {
		renewing.Lock()
		defer renewing.Unlock()
		var pairs []tls.Certificate
		for _, w := range own {
			pairs = append(pairs, *w.current.Load())
		}
		give := func() []tls.Certificate { return pairs }
		// The response in ssl_stapling_file is about the old certificate.
		if s.stapling.on && s.stapling.file == "" {
			give = s.fetchedStaples(s.scope.Log, s.scope, pairs)
		}
		renewed.Store(&give)
	}
	for i, pair := range pairs {
		w := watchPair(c, keyFiles{s.certificates[i].Source, s.keys[i].Source, s.passwords, s.strength}, pair, interval)
		w.changed, own = append(w.changed, renew), append(own, w)
	}
	server.Renewed = func() []tls.Certificate {
		if give := renewed.Load(); give != nil {
			return (*give)()
		}
		return nil
	}
	return nil
}

// watchPair returns the one watch of a pair, which runs at the shortest interval that a server asks for.
func watchPair(c *config.Config, files keyFiles, pair tls.Certificate, interval time.Duration) *watchedPair {
	all := watched.Of(c)
	if w := (*all)[files]; w != nil {
		w.interval = min(w.interval, interval)
		return w
	}
	if *all == nil {
		*all = map[keyFiles]*watchedPair{}
	}
	w := &watchedPair{files: files, interval: interval}
	pair.OCSPStaple = nil
	w.current.Store(&pair)
	(*all)[files] = w
	ctx, stop := context.WithCancel(context.Background())
	c.AddHooks(config.Hooks{Start: func() { go w.run(ctx, c) }, Close: stop})
	return w
}

func (w *watchedPair) run(ctx context.Context, c *config.Config) {
	ticker := time.NewTicker(w.interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := w.check(c); err != nil {
				c.Main.Log.Logf(errlog.Error, "%v; the certificate in use is kept", err)
			}
		}
	}
}

// check acts, once, on what two readings in a row agree on, since a file may be half written.
func (w *watchedPair) check(c *config.Config) error {
	certificate, private, err := readKeyPair(c, w.files)
	before := w.seen
	w.seen = sha256.Sum256(fmt.Appendf(nil, "%x %x %v", certificate, private, err))
	if w.seen != before || w.seen == w.tried {
		return nil
	}
	w.tried = w.seen
	if err != nil {
		return err
	}
	pair, err := parseKeyPair(w.files, certificate, private)
	if err != nil || slices.EqualFunc(pair.Certificate, w.current.Load().Certificate, bytes.Equal) {
		return err
	}
	w.current.Store(&pair)
	for _, changed := range w.changed {
		changed()
	}
	c.Main.Log.Logf(errlog.Notice, `certificate "%.200s" was replaced`, w.files.certificate)
	return nil
}
