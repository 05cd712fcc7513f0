package stdlib

import (
	"math"
	"strings"
	"syscall"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib/ctime"
	"gateway/internal/timer/clock"
)

// maxDate is about where the year stops fitting C's int.
const maxDate = 6.7e16

func osClock(L *lua.LState) int {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return returnOutcome(L, err, "")
	}
	return returnNumber(L, time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
}

func osDifftime(L *lua.LState) int {
	return returnNumber(L, math.Trunc(lval.CheckNumber(L, 1))-math.Trunc(lval.OptNumber(L, 2, 0)))
}

// zone follows the TZ that scripts see, which an env directive may have set.
func (lib library) zone(L *lua.LState) *time.Location {
	host := lib.hostOf(L)
	state := host.LibState()
	if state.zone == nil {
		state.zone = time.Local
		if tz, ok := host.Getenv("TZ"); ok {
			state.zone = ctime.Zone(tz)
		}
	}
	return state.zone
}

func (lib library) date(L *lua.LState) int {
	format, _, _ := strings.Cut(lval.OptString(L, 1, "%c"), "\x00")
	var t time.Time
	if lval.IsNil(L.Get(2)) {
		t = clock.Now()
	} else if seconds := lval.CheckNumber(L, 2); math.Abs(seconds) < maxDate {
		t = time.Unix(int64(seconds), 0)
	} else {
		return lval.Return(L, lua.LNil)
	}
	if rest, ok := strings.CutPrefix(format, "!"); ok {
		format, t = rest, t.In(gmt)
	} else {
		t = t.In(lib.zone(L))
	}
	if format == "*t" {
		return lval.Return(L, dateTable(t))
	}
	return returnBytes(L, ctime.Append(make([]byte, 0, 64), format, t))
}

// gmt is UTC under the name that gmtime gives it.
var gmt = time.FixedZone("GMT", 0)

func dateTable(t time.Time) *lua.LTable {
	table := lval.NewTable(0, 9)
	set := func(name string, n int) { lval.SetString(table, name, lval.Int(n)) }
	set("year", t.Year())
	set("month", int(t.Month()))
	set("day", t.Day())
	set("hour", t.Hour())
	set("min", t.Minute())
	set("sec", t.Second())
	set("wday", int(t.Weekday())+1)
	set("yday", t.YearDay())
	lval.SetString(table, "isdst", lval.Bool(t.IsDST()))
	return table
}

func (lib library) time(L *lua.LState) int {
	table := lval.OptTable(L, 1)
	if table == nil {
		return returnNumber(L, float64(clock.Now().Unix()))
	}
	const required = -1
	field := func(name string, fallback int) int {
		if x, ok := lval.ToNumber(lval.Index(L, table, lua.LString(name))); ok {
			return int(int32(lval.ToInt(x)))
		}
		if fallback == required {
			lval.Errorf(L, "field '%s' missing in date table", name)
		}
		return fallback
	}
	second, minute, hour := field("sec", 0), field("min", 0), field("hour", 12)
	day, month, year := field("day", required), field("month", required), field("year", required)
	t := time.Date(year, time.Month(month), day, hour, minute, second, 0, lib.zone(L))
	if dst := lval.Index(L, table, lua.LString("isdst")); !lval.IsNil(dst) {
		t = ctime.AssumeDST(t, lval.Truthy(dst))
	}
	if t.Unix() == -1 { // mktime's way to say that it failed
		return lval.Return(L, lua.LNil)
	}
	return returnNumber(L, float64(t.Unix()))
}
