package resp

import "testing"

func TestTallyForgivesOnlyErrorsThatAreActedOn(t *testing.T) {
	for message, want := range map[string][2]int{
		"READONLY You can't write against a read only replica.": {1, 1},
		"ERR max number of clients reached":                     {1, 1},
		"MOVED 3999 127.0.0.1:6381":                             {1, 0},
		"ASK 3999 127.0.0.1:6381":                               {1, 0},
		"NOSCRIPT No matching script.":                          {1, 0},
		"BUSYGROUP Consumer Group name already exists":          {0, 0},
	} {
		var tally Tally
		tally.Failed(message)
		last := tally.Refusals()
		tally.Sent()
		if got := [2]int{last, tally.Refusals()}; got != want {
			t.Errorf("%s: refusals before and after another command: %v, want %v", message, got, want)
		}
	}
}
