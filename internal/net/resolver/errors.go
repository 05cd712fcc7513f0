package resolver

import (
	"errors"
	"strconv"
)

// A Code says why a lookup failed. It is a DNS response code, or TimedOut.
type Code int

// The codes that nginx has a text for.
const (
	FormatError   Code = 1
	ServerFailure Code = 2
	NotFound      Code = 3
	Unimplemented Code = 4
	Refused       Code = 5
	TimedOut      Code = 110
)

// String returns nginx's text for the code.
func (c Code) String() string {
	switch c {
	case FormatError:
		return "Format error"
	case ServerFailure:
		return "Server failure"
	case NotFound:
		return "Host not found"
	case Unimplemented:
		return "Unimplemented"
	case Refused:
		return "Operation refused"
	case TimedOut:
		return "Operation timed out"
	}
	return "Unknown error"
}

// An Error is a failed lookup. Scripts match on its text, which is nginx's.
type Error struct {
	Name string // as the caller wrote it
	Code Code
}

func (e *Error) Error() string {
	return e.Name + " could not be resolved (" + strconv.Itoa(int(e.Code)) + ": " + e.Code.String() + ")"
}

// A NoResolverError is a lookup in a scope that has no resolver.
type NoResolverError struct{ Name string }

func (e *NoResolverError) Error() string { return `no resolver defined to resolve "` + e.Name + `"` }

// IsNotFound reports whether err says that a name does not exist.
func IsNotFound(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == NotFound
}
