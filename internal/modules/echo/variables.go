package echo

import (
	"io"
	"strconv"
	"sync"
	"time"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
)

// increments is the last value of $echo_incr, kept by the main request.
// Its subrequests count on it from their own goroutines.
var (
	increments   = httpcore.NewLastingLocal[int64]()
	incrementing sync.Mutex
)

func variables() config.Variables[*httpcore.Request] {
	type request = httpcore.Request
	requestURI := func(r *request) (string, bool) { return r.URI, true }
	return config.Variables[*httpcore.Request]{
		{Name: "echo_request_method", Get: func(r *request) (string, bool) { return r.Method, true }},
		{Name: "echo_client_request_method", Get: func(r *request) (string, bool) { return r.Main.Method, true }},
		{Name: "echo_request_uri", Get: requestURI},
		{Name: "echo_cacheable_request_uri", Get: requestURI, Cache: true},
		{Name: "echo_client_request_headers", Get: func(r *request) (string, bool) { return r.RawHead, r.RawHead != "" }},
		{Name: "echo_request_body", Get: requestBody},
		{Name: "echo_response_status", Get: func(r *request) (string, bool) {
			if r.Out.Status == 0 {
				return "", false
			}
			return strconv.Itoa(r.Out.Status), true
		}},
		{Name: "echo_it", Get: func(r *request) (string, bool) {
			if j := running.Get(r); j != nil && len(j.items) > 0 {
				return j.items[0], true
			}
			return "", false
		}},
		{Name: "echo_incr", Get: increment},
		{Name: "echo_timer_elapsed", Append: func(dst []byte, r *request) ([]byte, bool) {
			since := r.Start
			if j := running.Get(r); j != nil {
				since = j.timer
			}
			return config.AppendSeconds(dst, time.Since(since)), true
		}},
	}
}

func requestBody(r *httpcore.Request) (string, bool) {
	if r.Body == nil {
		return "", false
	}
	data, err := io.ReadAll(r.Body.Reader())
	return string(data), err == nil
}

func increment(r *httpcore.Request) (string, bool) {
	incrementing.Lock()
	defer incrementing.Unlock()
	count := increments.Get(r.Main)
	if count == nil {
		count = new(int64)
		increments.Set(r.Main, count)
	}
	*count++
	return strconv.FormatInt(*count, 10), true
}
