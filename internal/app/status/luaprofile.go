package status

import (
	"context"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/luart"
	"gateway/internal/modules/lua"
)

// luaProfiles has a place for each Lua profile that may be taken at once.
var luaProfiles = make(chan struct{}, 2)

// serveLuaProfile samples the workers for ?seconds=, and follows reloads.
func (m *Monitor) serveLuaProfile(ctx *fasthttp.RequestCtx) {
	const longest = 300
	seconds := 30
	if text := ctx.QueryArgs().Peek("seconds"); text != nil {
		seconds, _ = strconv.Atoi(string(text)) // What is no number is out of range.
	}
	if seconds < 1 || seconds > longest {
		ctx.Error("seconds must be a whole number from 1 to "+strconv.Itoa(longest)+"\n", fasthttp.StatusBadRequest)
		return
	}
	select {
	case luaProfiles <- struct{}{}:
		defer func() { <-luaProfiles }()
	default:
		ctx.Error("other Lua profiles are being taken\n", fasthttp.StatusTooManyRequests)
		return
	}
	period, cancel := context.WithTimeout(context.Background(), time.Duration(seconds)*time.Second)
	defer cancel()
	ctx.SetContentType("application/octet-stream")
	err := luart.Profile(period, func() []*luart.Runtime {
		if cfg := m.process.Config(); cfg != nil {
			return lua.Runtimes(cfg)
		}
		return nil
	}, ctx)
	if err != nil {
		ctx.Error(err.Error(), fasthttp.StatusInternalServerError)
	}
}
