package harness

import "os"

// ByEngine returns what a test expects of the HTTP/1 engine that the gateway runs.
// It is only for the differences that docs/embedding.md lists.
func ByEngine(native, fasthttp string) string {
	if os.Getenv("GATEWAY_HTTP1_ENGINE") == "fasthttp" {
		return fasthttp
	}
	return native
}
