package soak

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"gateway/tests/harness"
)

// page is the body of a cached path in one language.
func page(path, language string) []byte {
	sum := int(crc32.ChecksumIEEE([]byte(path)))
	return payload(path+language, 1+sum%[]int{2000, 20_000, 400_000}[sum%3])
}

func servePage(w http.ResponseWriter, r *http.Request) {
	language := r.Header.Get("Accept-Language")
	w.Header().Set("Cache-Control", "max-age=1")
	w.Header().Set("Vary", "Accept-Language")
	w.Header().Set("ETag", `"`+language+`"`)
	time.Sleep(rand.N(5 * time.Millisecond))
	http.ServeContent(w, r, "page.txt", time.Time{}, bytes.NewReader(page(r.URL.Path, language)))
}

// askCache fetches one of a few pages, or a range of it, and now and then leaves halfway.
func (s *soak) askCache() {
	path, language := fmt.Sprintf("/cached/%s/%d", pick("plain", "stale", "sliced"), rand.IntN(8)), pick("en", "fr")
	began := &request{path: path, kills: s.kills.Load()}
	want, status := page(path, language), http.StatusOK
	request, _ := http.NewRequest(http.MethodGet, "http://"+harness.Addr(s.gateway.Port("port_cache"))+path, nil)
	request.Close = true
	request.Header.Set("Accept-Language", language)
	if rand.IntN(4) == 0 {
		from := rand.IntN(len(want))
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
		want, status = want[from:], http.StatusPartialContent
	}
	reply, err := s.gateway.Client.Do(request)
	if err != nil {
		s.judge("the cache", began, err)
		return
	}
	defer func() { _ = reply.Body.Close() }()
	if rand.IntN(12) == 0 {
		s.count("aborted by the client")
		return
	}
	got, err := io.ReadAll(reply.Body)
	if err != nil && reply.StatusCode == status && bytes.HasPrefix(want, got) {
		s.judge("the cache", began, err)
		return
	}
	if err != nil || reply.StatusCode != status || !bytes.Equal(got, want) {
		s.fail("%s %v: status %d, %d bytes of %d, starting %.40q: %v", path, request.Header, reply.StatusCode, len(got), len(want), got, err)
	}
	s.count("answered through the cache: " + reply.Header.Get("X-Cache"))
}
