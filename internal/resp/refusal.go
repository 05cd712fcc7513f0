package resp

import "strings"

// IsRefusal reports whether an error reply, given without its "-", means that
// the server did not do what was asked. The others are steps of normal work: a
// client answers them by sending the script or by asking another node, or finds
// that the group it wanted is there already.
func IsRefusal(message string) bool {
	code, _, _ := strings.Cut(message, " ")
	switch code {
	case "NOSCRIPT", "MOVED", "ASK", "BUSYGROUP":
		return false
	}
	return true
}
