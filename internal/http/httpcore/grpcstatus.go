package httpcore

import (
	"strings"

	"gateway/internal/http/httphead"
)

// The results of GRPCStatus, beside the codes from 0 to MaxGRPCStatus.
const (
	// NotGRPC is for any other request.
	NotGRPC = -2
	// NoGRPCStatus is for a call that was cut short, or answered as plain HTTP.
	NoGRPCStatus  = -1
	MaxGRPCStatus = 16
)

// GRPCStatus returns the status that a gRPC call was given, in its trailers or its head.
// As for gRPC's clients, a code that is not defined is 2, UNKNOWN.
func (r *Request) GRPCStatus() int {
	if r.Version != HTTP2 {
		return NotGRPC
	}
	rest, isGRPC := strings.CutPrefix(r.Headers.Get("Content-Type"), "application/grpc")
	if !isGRPC || strings.HasPrefix(rest, "-") { // gRPC-Web has its status in the body
		return NotGRPC
	}
	text, given := r.Out.Trailers.Lookup("grpc-status")
	if !given {
		text, given = r.Out.Headers.Lookup("grpc-status")
	}
	if !given {
		return NoGRPCStatus
	}
	if code, ok := httphead.ParseLength(text); ok && code <= MaxGRPCStatus {
		return int(code)
	}
	return 2
}
