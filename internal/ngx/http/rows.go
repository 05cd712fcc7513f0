// Package ngxhttp binds the parts of the ngx table that need an HTTP request to
// luahttp and the HTTP core. It only converts arguments.
package ngxhttp

import (
	"slices"

	"gateway/internal/ngx/api"
)

// Rows returns this package's part of the API.
func Rows() []ngxapi.Row {
	return slices.Concat(varRows(), reqRows(), respRows(), controlRows(), locationRows(), balancerRows())
}
