package tests

import (
	"io"
	"math/rand/v2"
	"mime/multipart"
	"net/textproto"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestUploadReadsPartsAndCanKeepTheBody(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block {
		local form, refusal = require("resty.upload"):new(tonumber(ngx.var.arg_size or 4), 20, true)
		if not form then return ngx.print(refusal) end
		local seen = {}
		repeat
			local kind, value, err = form:read()
			seen[#seen + 1] = err or type(value) == "table" and value[1] .. "=" .. value[2] or value or kind
			if kind == "eof" then seen[#seen + 1] = #ngx.req.get_body_data() end
		until kind == "eof" or err
		ngx.print(table.concat(seen, "|"))
	} }`))
	const contentType = `Content-Type: multipart/form-data; boundary="B"`
	const body = "--B\r\n\r\nabc\r\n--B--"
	g.Do("POST", "/", "x\r\n--B\r\nA: 1\r\n\r\nabcdef\r\n--B\r\n\r\ng", contentType).Expect(200, "A=1|abcd|ef|part_end|closed")
	g.Do("POST", "/", "--B\r\n"+strings.Repeat("h", 30)+"\r\n", contentType).Expect(200, "line too long: "+strings.Repeat("h", 21)+"...")
	g.Do("POST", "/?size=100", body, contentType).Expect(200, "abc|part_end|eof|"+strconv.Itoa(len(body)))
	g.Do("POST", "/", body).Expect(200, "no boundary defined in Content-Type")
}

func TestMemcachedClient(t *testing.T) {
	t.Parallel()
	port := harness.Port(t)
	harness.Spawn(t, exec.Command(harness.Need(t, "memcached"), "-u", "nobody", "-l", "127.0.0.1", "-p", strconv.Itoa(port)))
	harness.Eventually(t, "memcached", func() bool { return harness.Listening(harness.Addr(port)) })
	result := harness.Run(t, "run", "-e", `
		local cache = require("resty.memcached"):new()
		assert(cache:connect("127.0.0.1", `+strconv.Itoa(port)+`))
		print(cache:set("a b", { "1", { 2 } }, 0, 7), cache:add("a b", "x"))
		local value, flags, version = cache:gets "a b"
		print(value, flags, cache:cas("a b", "5", version), cache:incr("a b", 2), cache:get "none")
		print(cache:get({ "a b", "none" })["a b"][1], cache:touch("a b", 100))
		cache:init_pipeline()
		cache:delete "a b"
		cache:delete "a b"
		local replies = cache:commit_pipeline()
		print(replies[1][1], replies[2][2], cache:close(), cache:get "a b")`)
	const want = "1\tnil\tNOT_STORED\n12\t7\t1\t7\tnil\tnil\tnil\n7\t1\n1\tNOT_FOUND\t1\tnil\tnil\tclosed\n"
	if result.Stdout != want {
		t.Errorf("%+v", result)
	}
}

func TestUploadReadsWhatGoWrites(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block {
		local form, seen = assert(require("resty.upload"):new(tonumber(ngx.var.arg_size))), {}
		repeat
			local kind, value, err = form:read()
			seen[#seen + 1] = err or kind == "header" and value[2] .. "<" or kind == "part_end" and ">" or value
		until kind == "eof" or err
		ngx.print(seen)
	} }`))
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\r", "\n", "\r\n", "-", "\r\n--", "\r\n--edg", "x", "\x00"}
	for range 100 {
		var body, want strings.Builder
		form := multipart.NewWriter(&body)
		_ = form.SetBoundary("edge")
		for i := range 1 + random.IntN(3) {
			part := harness.Must(form.CreatePart(textproto.MIMEHeader{"Name": {strconv.Itoa(i)}}))
			want.WriteString(strconv.Itoa(i) + "<")
			for range random.IntN(12) {
				_, _ = io.WriteString(io.MultiWriter(part, &want), pieces[random.IntN(len(pieces))])
			}
			want.WriteString(">")
		}
		_ = form.Close()
		path := "/?size=" + strconv.Itoa(1+random.IntN(20))
		g.Do("POST", path, body.String(), "Content-Type: "+form.FormDataContentType()).Expect(200, want.String())
	}
}
