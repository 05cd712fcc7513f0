package resp

import "strings"

// Tally counts the commands of one run of a script that Redis did not carry out.
// The zero value is ready.
type Tally struct {
	refused int
	// pending counts errors that ask the client to send its command in another way.
	pending int
}

// Sent notes a command. It is taken for the answer to any pending error.
func (t *Tally) Sent() { t.pending = 0 }

// Failed notes an error reply, given without its "-".
func (t *Tally) Failed(message string) {
	switch code, _, _ := strings.Cut(message, " "); code {
	case "NOSCRIPT", "MOVED", "ASK":
		t.pending++
	case "BUSYGROUP": // The group that the client wanted is there already.
	default:
		t.refused++
	}
}

// Refusals returns the count, for a run that has ended.
func (t *Tally) Refusals() int { return t.refused + t.pending }
