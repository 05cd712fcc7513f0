package soak

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"strings"
	"syscall"
)

// request is one exchange. All its bytes follow from its id, so none fits another request.
type request struct {
	id, tenant, path string
	upload, download int
	// abort is set if the client leaves halfway.
	abort bool
	// outages and kills are the soak's counts when the request began.
	outages, kills int64
}

// wrongAnswer is a failure that no fault excuses.
type wrongAnswer struct{ error }

func wrongf(format string, args ...any) error { return wrongAnswer{fmt.Errorf(format, args...)} }

var errAborted = errors.New("the client left")

func pick[T any](choices ...T) T { return choices[rand.IntN(len(choices))] }

// size is mostly small, and now and then more than the gateway's buffers hold.
func size() int {
	if rand.IntN(25) == 0 {
		return rand.IntN(600_000)
	}
	return rand.IntN(pick(1, 100, 2000, 20_000))
}

func payload(id string, size int) []byte {
	unit := []byte(id + ";")
	return bytes.Repeat(unit, size/len(unit)+1)[:size]
}

// receipt is how a backend says who it is and what it was sent.
func receipt(backend, id string, body []byte) string {
	return fmt.Sprintf("%s %s %d %x", backend, id, len(body), crc32.ChecksumIEEE(body))
}

func (s *soak) newRequest(paths ...string) *request {
	r := &request{
		id: "r" + strconv.FormatInt(s.lastID.Add(1), 10), tenant: pick(s.backends...).name, path: pick(paths...),
		upload: size(), download: size(), abort: rand.IntN(12) == 0, outages: s.outages.Load(), kills: s.kills.Load(),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered[r.id] = false
	return r
}

// taken notes that the gateway has begun to answer r, and so owes it a log line,
// unless it may be killed before r ends.
func (s *soak) taken(r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered[r.id] = !s.killing
}

func (s *soak) metOutage(r *request) bool { return r.outages%2 == 1 || s.outages.Load() != r.outages }

// checkLabels judges the headers that the script and the backend added.
func (s *soak) checkLabels(r *request, header func(string) string, body []byte) error {
	if got := header("X-Routed"); got != r.id {
		return wrongf("routed as %q", got)
	}
	if got, want := header("X-Receipt"), receipt(r.tenant, r.id, body); got != want {
		return wrongf("receipt %q, want %q", got, want)
	}
	// A busy machine can make a lookup time out, but nothing else.
	switch lookup := header("X-Lookup"); {
	case strings.HasPrefix(lookup, "life "):
	case s.metOutage(r) || lookup == "timeout":
		s.count("lookups that failed, and used the last route")
	default:
		return wrongf("the lookup failed with %q while Redis and DNS were well", lookup)
	}
	return nil
}

// judge records how a request ended. A reload excuses nothing.
func (s *soak) judge(protocol string, r *request, err error) {
	_, wrong := errors.AsType[wrongAnswer](err)
	switch {
	case err == nil:
		s.count("answered over " + protocol)
	case errors.Is(err, errAborted):
		s.count("aborted by the client")
	case !wrong && s.metKill(r) && !errors.Is(err, syscall.ECONNREFUSED):
		s.count("cut off by a kill")
	case !wrong && r.tenant == unsteady:
		s.count("failed with the backend that resets")
	case !wrong && r.path == "/named" && s.metOutage(r) && errors.Is(err, errBadGateway):
		s.count("failed for a name during a DNS fault")
	default:
		s.fail("%s %+v: %v", protocol, *r, err)
	}
}
