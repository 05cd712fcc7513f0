package userid

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/sys/errlog"
)

// id is four words: the service, the time, the process and a count. The zero id is none.
type id [16]byte

// digits is the length of an id in base64, without the two bytes that the mark or padding takes.
const digits = 22

func (u id) valid() bool { return [4]byte(u[12:]) != [4]byte{} }

func (u id) describe(name string) (string, bool) {
	if !u.valid() {
		return "", false
	}
	word := binary.NativeEndian.Uint32
	return fmt.Sprintf("%s=%08X%08X%08X%08X", name, word(u[0:]), word(u[4:]), word(u[8:]), word(u[12:])), true
}

// parseID returns what is wrong with a cookie, or "".
func parseID(cookie string) (u id, problem string) {
	if len(cookie) < digits {
		return id{}, "too short"
	}
	if n, err := base64.RawStdEncoding.Decode(u[:], []byte(cookie[:digits])); err != nil || n != len(u) {
		return id{}, "invalid"
	}
	return u, ""
}

var (
	process = rand.Uint32()
	issued  atomic.Uint32
)

func (c *settings) newID(r *httpcore.Request) (u id) {
	// The last byte of the count is the version.
	order, count := binary.ByteOrder(binary.BigEndian), 0x03030302+(issued.Add(1)-1)<<8
	if c.mode == version1 {
		order, count = binary.NativeEndian, count-0x03030301
	}
	if c.service != nil {
		order.PutUint32(u[0:], uint32(*c.service))
	} else if c.mode == version2 {
		local := r.Conn.Local.Addr().As16()
		copy(u[:4], local[12:])
	}
	order.PutUint32(u[4:], uint32(time.Now().Unix()))
	order.PutUint32(u[8:], process)
	order.PutUint32(u[12:], count)
	return u
}

// client is the ids of one request.
type client struct {
	cookie   string
	got, set id
}

var clients = httpcore.NewLocal[client]()

func (c *settings) clientOf(r *httpcore.Request) *client {
	if known := clients.Get(r); known != nil {
		return known
	}
	v := new(client)
	clients.Set(r, v)
	if cookie, sent := r.Headers.Cookie(c.name); sent {
		var problem string
		v.cookie = cookie
		v.got, problem = parseID(cookie)
		if problem != "" {
			r.Logf(errlog.Error, `client sent %s userid cookie "%s=%s"`, problem, c.name, cookie)
		}
	}
	return v
}

// toSet is the id that the client is to be sent, if any.
func (c *settings) toSet(r *httpcore.Request) id {
	v := c.clientOf(r)
	if v.set.valid() {
		return v.set
	}
	variable, _ := r.Block().Var("uid_reset")
	switch reset, _ := variable.Get(r); {
	case !v.got.valid() || reset != "" && reset != "0":
		if old, ok := v.got.describe(c.name); ok && reset == "log" {
			r.Logf(errlog.Notice, `userid cookie "%s" was reset`, old)
		}
		v.set = c.newID(r)
	case c.mark != "" && !strings.HasPrefix(v.cookie[digits:], c.mark+"="):
		v.set = v.got
	}
	return v.set
}

func gotVariable(r *httpcore.Request) (string, bool) {
	c := key.Of(r.Block())
	if c.mode == off {
		return "", false
	}
	return c.clientOf(r).got.describe(c.name)
}

// setVariable gives a subrequest no id of its own, since no client would get it.
func setVariable(r *httpcore.Request) (string, bool) {
	c := key.Of(r.Block())
	if c.mode < version1 || r.IsSubrequest() {
		return "", false
	}
	return c.toSet(r).describe(c.name)
}

func (c *settings) filter(r *httpcore.Request) httpcore.Result {
	if r.IsSubrequest() {
		return httpcore.Next
	}
	u := c.toSet(r)
	// Includes share the cached values.
	for _, name := range [...]string{"uid_got", "uid_set"} {
		variable, _ := r.Block().Var(name)
		variable.Get(r)
	}
	if !u.valid() {
		return httpcore.Next
	}
	parts := []string{c.name + "=" + base64.RawStdEncoding.EncodeToString(u[:]) + cmp.Or(c.mark, "=") + "="}
	if c.expires == forever {
		parts = append(parts, "expires=Thu, 31-Dec-37 23:55:55 GMT")
	} else if c.expires > 0 {
		parts = append(parts, "expires="+httpdate.FormatCookie(time.Now().Add(c.expires).Unix()))
	}
	if c.domain != "none" {
		parts = append(parts, "domain="+c.domain)
	}
	parts = append(parts, "path="+c.path)
	for bit := 1; bit < len(flagNames); bit++ {
		if c.flags&(1<<bit) != 0 {
			parts = append(parts, flagNames[bit])
		}
	}
	r.Out.Headers.Add("Set-Cookie", strings.Join(parts, "; "))
	if c.p3p != "none" && c.p3p != "" {
		r.Out.Headers.Add("P3P", c.p3p)
	}
	return httpcore.Next
}
