package dav

import (
	"strings"
	"testing"
)

func TestDestinationURI(t *testing.T) {
	for header, want := range map[string]string{
		"/a%20b?q": "/a b", "http://host/a": "/a", "http://HOST:81/a/": "/a/",
		"": "", "a": "", "http://host": "", "https://host/a": "", "http://hostile/a": "", "/a/%2e%2e/b": "", "/a%00": "",
	} {
		if got, problem := destinationURI(header, "http", "host"); got != want || (problem == "") != (want != "") {
			t.Errorf("%q: got %q, %q", header, got, problem)
		}
	}
}

func FuzzDestinationURI(f *testing.F) {
	f.Add("http://host:80/a/%2e./b")
	f.Fuzz(func(t *testing.T, header string) {
		path, problem := destinationURI(header, "http", "host")
		if problem == "" && (path[0] != '/' || strings.Contains(path+"/", "/../") || strings.Contains(path, "\x00")) {
			t.Errorf("%q gave %q", header, path)
		}
	})
}
