package config

// Mounting says whether another program's server brings a configuration its requests.
type Mounting uint8

// The ways to run a configuration.
const (
	// NotMounted is the binary: requests come from the listen directives' sockets.
	NotMounted Mounting = iota
	// Mounted opens no socket. The listen directives only choose servers.
	Mounted
	// MountedAndListening takes requests in both ways.
	MountedAndListening
)
