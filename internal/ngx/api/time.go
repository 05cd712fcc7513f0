package ngxapi

import (
	"time"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpdate"
	"gateway/internal/luart/lval"
	"gateway/internal/timer/clock"
)

func timeRows() []Row {
	return []Row{
		{Name: "ngx.now", Fn: func(L *lua.LState) int { return lval.Return(L, lua.LNumber(clock.Now().UnixMilli())/1000) }},
		{Name: "ngx.time", Fn: func(L *lua.LState) int { return lval.Return(L, lua.LNumber(clock.Now().Unix())) }},
		{
			Name: "ngx.update_time", Fn: func(*lua.LState) int { return 0 },
			Support: nginxconf.NoEffect, Note: "the time is never cached",
		},
		{Name: "ngx.today", Fn: formatNow(time.DateOnly, time.Time.Local)},
		{Name: "ngx.localtime", Fn: formatNow(time.DateTime, time.Time.Local)},
		{Name: "ngx.utctime", Fn: formatNow(time.DateTime, time.Time.UTC)},
		{Name: "ngx.http_time", Fn: formatSeconds(httpdate.Format)},
		{Name: "ngx.cookie_time", Fn: formatSeconds(httpdate.FormatCookie)},
		{Name: "ngx.parse_http_time", Fn: func(L *lua.LState) int {
			if seconds, ok := httpdate.Parse(onlyString(L)); ok {
				return lval.Return(L, lua.LNumber(seconds))
			}
			return lval.Return(L, lua.LNil)
		}},
		{Module: "resty.core.time", Name: "monotonic_msec", Fn: monotonic(1)},
		{Module: "resty.core.time", Name: "monotonic_time", Fn: monotonic(1000)},
	}
}

func formatNow(layout string, inZone func(time.Time) time.Time) lua.LGFunction {
	return func(L *lua.LState) int { return lval.Return(L, lua.LString(inZone(clock.Now()).Format(layout))) }
}

func formatSeconds(format func(seconds int64) string) lua.LGFunction {
	return func(L *lua.LState) int {
		seconds, ok := L.Get(1).(lua.LNumber)
		if !ok {
			return lval.Error(L, "number argument only")
		}
		return lval.Return(L, lua.LString(format(int64(lval.ToInt(float64(seconds))))))
	}
}

func monotonic(millisecondsPerUnit lua.LNumber) lua.LGFunction {
	return func(L *lua.LState) int {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
		return lval.Return(L, lua.LNumber((now.Nano()+int64(clock.Ahead()))/1e6)/millisecondsPerUnit)
	}
}
