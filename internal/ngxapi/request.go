package ngxapi

// RequestState is what the request-bound bindings keep between calls.
type RequestState struct{}
