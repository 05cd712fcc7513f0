// Package version says which build of the gateway this is.
package version

import "runtime/debug"

// stamp is set by the Makefile.
var stamp string

// String returns the release, or failing that what Go recorded of the source.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
