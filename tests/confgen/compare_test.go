package confgen

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	requestCount = flag.Int("cases", 2000, "how many random requests to compare with nginx")
	firstSeed    = flag.Uint64("seed", 1, "the seed of the first server block")
	chosenSeeds  = flag.String("only", "", "seeds of that range to keep to, separated by spaces")
	shownCount   = flag.Int("show", 5, "how many differences to reduce and print")
)

// serversPerStart keeps the cost of starting a server small beside that of its requests.
const serversPerStart = 250

type verdict string

const (
	same       verdict = ""
	failed     verdict = "the gateway crashes or hangs"
	letThrough verdict = "let through"
	status     verdict = "other status"
	backendSaw verdict = "other request to the backend"
	reply      verdict = "other headers or body"
)

func (p pair) verdict() verdict {
	n, g := p.nginx, p.gateway
	// After a filter has replaced a response, nginx announces keep-alive and closes all the same.
	if n.note == "" && slices.Contains(n.head, "Connection: keep-alive") {
		g.note = ""
	}
	refused := func(o outcome) bool { return o.status == 0 || o.status >= 400 }
	switch {
	case g.crashed || g.hung:
		return failed
	case refused(n) && (!refused(g) || len(g.backend) > len(n.backend)):
		return letThrough
	case n.status != g.status:
		return status
	case !slices.Equal(n.backend, g.backend):
		return backendSaw
	case !slices.Equal(n.head, g.head) || n.hung != g.hung || n.body != g.body || g.stray != "" && g.stray != n.stray || n.trailers != g.trailers || n.note != g.note:
		return reply
	}
	return same
}

// difference is a case with one request, on which the servers differ.
type difference struct {
	Case
	pair
}

var statusPage = regexp.MustCompile(`(?s)<html>\r\n<head><title>(\d+).*?</html>\r\n`)

func (d difference) String() string {
	side := func(o, other outcome) string {
		parts := []string{o.head[0]}
		unmatched := slices.Clone(other.head)
		for _, line := range o.head[1:] {
			if i := slices.Index(unmatched, line); i >= 0 {
				unmatched[i] = ""
			} else {
				parts = append(parts, line)
			}
		}
		if o.hung {
			parts = append(parts, hung)
		}
		if o.body != other.body {
			parts = append(parts, fmt.Sprintf("body %.160q", statusPage.ReplaceAllString(o.body, "(page $1)")))
		}
		if o.stray != other.stray || o.trailers != other.trailers || o.note != other.note {
			parts = append(parts, fmt.Sprintf("then %q", o.stray+o.trailers+o.note))
		}
		if !slices.Equal(o.backend, other.backend) {
			parts = append(parts, fmt.Sprintf("backend %.300q", o.backend))
		}
		return strings.Join(parts, "; ")
	}
	text := fmt.Sprintf("seed %d: %s\n%s%q\nnginx: %s\nhere:  %s", d.Seed, d.verdict(), d.Config(), d.Requests[0],
		side(d.nginx, d.gateway), side(d.gateway, d.nginx))
	return strings.ReplaceAll(text, "{{n}}", "")
}

// differences returns the requests of the cases on which the servers differ.
func (r *rig) differences(cases []Case) (found []difference) {
	for n, pairs := range r.compare(cases) {
		for i, p := range pairs {
			if p.verdict() != same {
				c := cases[n]
				c.Requests = c.Requests[i : i+1]
				found = append(found, difference{c, p})
			}
		}
	}
	return found
}

// reduce removes what it can from each case while its verdict stays. All the
// candidates of a round share one start of each server.
func (r *rig) reduce(found []difference) {
	// try returns, for each difference, the removals that keep its verdict, and the last such result.
	try := func(removals [][][]int) (kept [][]int, smallest []difference) {
		var cases []Case
		for i, d := range found {
			for _, parts := range removals[i] {
				cases = append(cases, d.Without(parts...))
			}
		}
		pairs, next := r.compare(cases), 0
		kept, smallest = make([][]int, len(found)), slices.Clone(found)
		for i, d := range found {
			for _, parts := range removals[i] {
				if p := pairs[next][0]; p.verdict() == d.verdict() && documented(difference{cases[next], p}) == "" {
					kept[i], smallest[i] = append(kept[i], parts...), difference{cases[next], p}
				}
				next++
			}
		}
		return kept, smallest
	}
	settled := make([]bool, len(found))
	for round := 0; slices.Contains(settled, false); round++ {
		alone, together := make([][][]int, len(found)), make([][][]int, len(found))
		for i, d := range found {
			for part := 0; part < d.Parts() && !settled[i]; part++ {
				// Whole locations go first, which makes the later rounds small.
				if round > 0 || slices.Contains(d.OuterParts(), part) {
					alone[i] = append(alone[i], []int{part})
				}
			}
		}
		removable, _ := try(alone)
		for i, parts := range removable {
			for count := len(parts); count > 0; count = count * 2 / 3 {
				together[i] = slices.Insert(together[i], 0, parts[:count])
			}
		}
		_, smallest := try(together)
		for i := range found {
			settled[i] = round > 0 && smallest[i].Parts() == found[i].Parts()
		}
		copy(found, smallest)
	}
}

func TestRandomConfigurationsMatchNginx(t *testing.T) {
	r := newRig(t)
	servers := (*requestCount + RequestsPerCase - 1) / RequestsPerCase
	var suspects []Case
	for done := 0; done < servers; done += serversPerStart {
		var cases []Case
		for i := done; i < min(done+serversPerStart, servers); i++ {
			seed := *firstSeed + uint64(i)
			if *chosenSeeds == "" || slices.Contains(strings.Fields(*chosenSeeds), fmt.Sprint(seed)) {
				cases = append(cases, New(seed))
			}
		}
		for _, d := range r.differences(cases) {
			suspects = append(suspects, d.Case)
		}
	}
	// A second run leaves out what a stall of the machine caused.
	counts, total, unanswered := map[string]int{}, 0, 0
	var unexplained []difference
	for _, d := range r.differences(suspects) {
		reason := documented(d)
		if reason == noReference {
			unanswered++
			continue
		}
		total++
		t.Logf("seed %d, %s: %s. %s", d.Seed, d.Requests[0].Line, d.verdict(), reason)
		if reason != "" {
			counts["documented: "+reason+" ("+string(d.verdict())+")"]++
			continue
		}
		counts[string(d.verdict())]++
		if !slices.ContainsFunc(unexplained, func(other difference) bool { return other.Seed == d.Seed }) {
			unexplained = append(unexplained, d)
		}
	}
	t.Logf("seeds %d to %d: %d of %d requests differ, and on %d more %s (%d in all at first): %v", *firstSeed, *firstSeed+uint64(servers)-1,
		total, servers*RequestsPerCase, unanswered, noReference, len(suspects), counts)
	if len(unexplained) == 0 {
		return
	}
	t.Errorf("%d server blocks differ for no documented reason", len(unexplained))
	rank := func(d difference) int {
		return slices.Index([]verdict{failed, letThrough, status, backendSaw, reply}, d.verdict())
	}
	slices.SortStableFunc(unexplained, func(a, b difference) int { return rank(a) - rank(b) })
	shown := unexplained[:min(len(unexplained), *shownCount)]
	r.reduce(shown)
	for _, d := range shown {
		fmt.Printf("%v\n\n", d)
	}
}
