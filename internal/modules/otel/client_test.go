package otel

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestOnlyFailuresThatOTLPNamesAreRetried(t *testing.T) {
	for _, c := range []struct {
		name             string
		grpc             bool
		status           int
		grpcStatus, body string
		attempts         int64
		failure          string
	}{
		{name: "taken", status: 200, attempts: 1},
		{name: "busy", status: 503, attempts: maxAttempts, failure: "503"},
		{name: "refused", status: 400, attempts: 1, failure: "400"},
		{name: "redirected", status: 307, attempts: 1, failure: "307"},
		{name: "partly taken", status: 200, body: "\x0a\x02\x08\x03", attempts: 1, failure: "rejected 3 spans"},
		{name: "gRPC taken", grpc: true, status: 200, grpcStatus: "0", body: "\x00\x00\x00\x00\x02\x0a\x00", attempts: 1},
		{name: "gRPC partly taken", grpc: true, status: 200, grpcStatus: "0", body: "\x00\x00\x00\x00\x04\x0a\x02\x08\x03", attempts: 1, failure: "rejected 3"},
		{name: "gRPC unavailable", grpc: true, status: 200, grpcStatus: "14", attempts: maxAttempts, failure: "status 14"},
		{name: "gRPC unauthenticated", grpc: true, status: 200, grpcStatus: "16", attempts: 1, failure: "status 16"},
		{name: "not gRPC", grpc: true, status: 200, attempts: 1, failure: "status missing"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var attempts atomic.Int64
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				attempts.Add(1)
				w.Header().Set("Location", "/elsewhere")
				w.Header().Set(http.TrailerPrefix+"Grpc-Status", c.grpcStatus)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			server.Config.Protocols = new(http.Protocols)
			server.Config.Protocols.SetHTTP1(!c.grpc)
			server.Config.Protocols.SetUnencryptedHTTP2(c.grpc)
			server.Start()
			defer server.Close()
			to := newClient(c.grpc)
			to.url, to.backoff = server.URL, time.Millisecond
			err := to.Start(t.Context())
			if err == nil {
				err = to.UploadTraces(t.Context(), nil)
			}
			if attempts.Load() != c.attempts || (err == nil) != (c.failure == "") || !strings.Contains(fmt.Sprint(err), c.failure) {
				t.Errorf("%d attempts gave %v", attempts.Load(), err)
			}
		})
	}
}
