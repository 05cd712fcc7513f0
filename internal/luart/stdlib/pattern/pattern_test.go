package pattern

import (
	"slices"
	"strings"
	"testing"
)

type stopper struct{ polls int }

func (s *stopper) Poll() {
	s.polls++
	if s.polls == 50 {
		panic(s)
	}
}

// attempt returns nil if the search had to be stopped.
func attempt(p *Pattern, subject string) (outcome []any) {
	stop := &stopper{}
	defer func() {
		if r := recover(); r != nil && r != any(stop) {
			panic(r)
		}
	}()
	m := Matcher{Pattern: p, Subject: subject, Poller: stop}
	found, err := m.Find(0)
	all := []any{found, err, m.Start, m.End}
	for i := 0; found && i <= p.Captures(); i++ {
		s, pos, err := m.Capture(i)
		all = append(all, s, pos, err)
	}
	return all
}

func TestEndlessSearchCanBeStopped(t *testing.T) {
	t.Parallel()
	if got := attempt(Compile(".-.-.-.-.-.-.-b"), strings.Repeat("a", 1000)); got != nil {
		t.Error("the search ended by itself:", got)
	}
}

// FuzzShortcuts checks that the look-ahead never changes an outcome.
func FuzzShortcuts(f *testing.F) {
	f.Add("^(%d+)%-([%w%-]+)%.", "8080-abc.test")
	f.Add("(a*(.)%w(%s*))$", "aaab  ")
	f.Add("%f[%w]()%b()(.-)%2[^]-]?", "x(a)bb")
	f.Add("a*[", "aab")
	f.Fuzz(func(t *testing.T, src, subject string) {
		plain := Compile(src)
		plain.first = nil
		for i := range plain.steps {
			plain.steps[i].follow, plain.steps[i].final = nil, false
		}
		got, want := attempt(Compile(src), subject), attempt(plain, subject)
		if got != nil && want != nil && !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
