package autoindex

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"gateway/internal/http/httpdate"
	"gateway/internal/http/uri"
)

// nameWidth is the width of the HTML page's first column.
const nameWidth = 50

var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")

func (c *settings) html(path string, entries []fs.FileInfo) []byte {
	page := fmt.Appendf(nil, "<html>\r\n<head><title>Index of %[1]s</title></head>\r\n<body>\r\n"+
		"<h1>Index of %[1]s</h1><hr><pre><a href=\"../\">../</a>\r\n", markup.Replace(path))
	for _, entry := range entries {
		name, link := entry.Name(), uri.Escape(entry.Name(), uri.Component)
		width := utf8.RuneCountInString(name)
		if entry.IsDir() {
			link += "/"
			if width < nameWidth {
				name, width = name+"/", width+1
			}
		}
		if width > nameWidth {
			name, width = string([]rune(name)[:nameWidth-3])+"..>", nameWidth
		}
		modified := entry.ModTime()
		if !c.localTime {
			modified = modified.UTC()
		}
		page = fmt.Appendf(page, "<a href=\"%s\">%s</a>%*s %s %s\r\n", link, markup.Replace(name), nameWidth-width, "",
			modified.Format("02-Jan-2006 15:04"), c.size(entry))
	}
	return append(page, "</pre><hr></body>\r\n</html>\r\n"...)
}

func (c *settings) size(entry fs.FileInfo) string {
	size := entry.Size()
	scaled := func(shift int, unit string) string { return fmt.Sprintf("%6d%s", (size+1<<(shift-1))>>shift, unit) }
	switch {
	case c.exactSize && entry.IsDir():
		return fmt.Sprintf("%19s", "-")
	case c.exactSize:
		return fmt.Sprintf("%19d", size)
	case entry.IsDir():
		return fmt.Sprintf("%7s", "-")
	case size >= 1<<30:
		return scaled(30, "G")
	case size >= 1<<20:
		return scaled(20, "M")
	case size > 9999:
		return scaled(10, "K")
	}
	return fmt.Sprintf("%7d", size)
}

func kind(entry fs.FileInfo) string {
	switch {
	case entry.IsDir():
		return "directory"
	case entry.Mode().IsRegular():
		return "file"
	}
	return "other"
}

func jsonList(entries []fs.FileInfo) []byte {
	page := []byte("[")
	for i, entry := range entries {
		if i > 0 {
			page = append(page, ',')
		}
		name, _ := json.Marshal(entry.Name()) // a string always encodes
		page = fmt.Appendf(page, "\r\n"+`{ "name":%s, "type":"%s", "mtime":"%s"`, name, kind(entry), httpdate.Format(entry.ModTime().Unix()))
		if entry.Mode().IsRegular() {
			page = fmt.Appendf(page, `, "size":%d`, entry.Size())
		}
		page = append(page, " }"...)
	}
	return append(page, "\r\n]"...)
}

func xmlList(entries []fs.FileInfo) []byte {
	page := []byte("<?xml version=\"1.0\"?>\r\n<list>\r\n")
	for _, entry := range entries {
		page = fmt.Appendf(page, `<%s mtime="%s"`, kind(entry), entry.ModTime().UTC().Format("2006-01-02T15:04:05Z"))
		if entry.Mode().IsRegular() {
			page = fmt.Appendf(page, ` size="%d"`, entry.Size())
		}
		page = fmt.Appendf(page, ">%s</%s>\r\n", markup.Replace(entry.Name()), kind(entry))
	}
	return append(page, "</list>\r\n"...)
}
