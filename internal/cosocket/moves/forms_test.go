package moves

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/internal/cosocket"
)

func TestVaryingKeysAreNotTakenForRows(t *testing.T) {
	for name, c := range map[string]struct {
		rounds string // the keys that each run sets; the last run finds the move
		want   cosocket.Fault
	}{
		"a new key in the batch":   {rounds: "a b, a c"},
		"batches of a few keys":    {rounds: "a b c, a b, b c, a c, a, a b"},
		"heartbeat":                {rounds: "row beat, beat, beat, beat, beat, beat", want: cosocket.Refusal},
		"heartbeat after refusals": {rounds: "row beat, beat, row, row, row beat, beat, beat", want: cosocket.Refusal},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, answering)
			rounds := strings.Split(c.rounds, ",")
			for i, round := range rounds {
				if i == len(rounds)-1 {
					r.moveTo(false, "127.0.0.3")
				}
				var commands []string
				for key := range strings.FieldsSeq(round) {
					commands = append(commands, "SET "+key+" 1")
				}
				r.run(commands...)
			}
			if got := r.run("SET a 1"); got != c.want {
				t.Errorf("fault %v, want %v", got, c.want)
			}
		})
	}
}

// nginx does not look a name up while it has a pooled connection.
func TestAnswerThatOnlyThePoolKeptFreshCostsNoBatch(t *testing.T) {
	r := newRig(t, refusing)
	r.run("RPUSH log x")
	r.moveTo(false, "127.0.0.2")
	r.moveTo(true, "127.0.0.3")
	if faults := []cosocket.Fault{r.run("RPUSH log x"), r.run("RPUSH log x")}; slices.Max(faults) != cosocket.NoFault {
		t.Error(faults)
	}
}

func TestRetriesFailWhileNginxWouldHaveTheOldAnswer(t *testing.T) {
	r := newRig(t, refusing)
	r.run("EVAL s 0")
	r.moveTo(true, "127.0.0.3")
	r.run("EVAL s 0")
	run := r.timer.Start(r)
	got := []cosocket.Fault{run.Fault(target), run.Fault(target)}
	r.now = r.now.Add(time.Minute)
	got = append(got, run.Fault(target))
	if !slices.Equal(got, []cosocket.Fault{cosocket.Refusal, cosocket.Refusal, cosocket.NoFault}) {
		t.Error(got)
	}
}

func TestFailureThatARetrySwallowedIsReported(t *testing.T) {
	r := newRig(t, frozen)
	r.run("EVAL s 0")
	run := r.timer.Start(r)
	run.Failed(target)
	r.timer.Start(r).Failed(target) // runs overlap when Redis is silent
	r.moveTo(true, "127.0.0.3")
	r.finish(run, "EVAL s 0")
	if fault := r.run("EVAL s 0"); fault != cosocket.ReadTimeout {
		t.Error(fault)
	}
}
