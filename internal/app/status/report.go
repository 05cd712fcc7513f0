package status

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/modules/lua"
	"gateway/internal/modules/streamproxy"
	"gateway/internal/modules/upstream"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/version"
	"gateway/internal/upstream/peers"
)

// maxRows bounds each list whose entries clients and scripts choose.
const maxRows = 200

// report is /status.json. Lists are never null.
type report struct {
	Version          string        `json:"version"`
	Now              time.Time     `json:"now"`
	Started          time.Time     `json:"started"`
	Ready            bool          `json:"ready"`
	Reasons          []string      `json:"reasons"`
	Requests         uint64        `json:"requests"`
	ServerErrors     uint64        `json:"server_errors"`
	Connections      int64         `json:"connections"`
	Reloads          uint64        `json:"reloads"`
	LastReloadFailed bool          `json:"last_reload_failed"`
	ReloadErrors     []string      `json:"reload_errors"`
	StartErrors      []string      `json:"start_errors"`
	Workers          []workerRow   `json:"workers"`
	Stuck            []stuckRow    `json:"stuck"`
	Timers           []timerRow    `json:"timers"`
	Names            []nameRow     `json:"names"`
	Pools            []poolRow     `json:"pools"`
	Upstreams        []upstreamRow `json:"upstreams"`
	Dictionaries     []dictRow     `json:"dictionaries"`
	Errors           []LoggedError `json:"errors"`
	Dev              *DevReport    `json:"dev,omitempty"`
}

type workerRow struct {
	ID            int     `json:"id"`
	Stalled       bool    `json:"stalled"`
	Held          float64 `json:"held_seconds"`
	Waiting       int     `json:"waiting"`
	PendingTimers int     `json:"pending_timers"`
	RunningTimers int     `json:"running_timers"`
}

type stuckRow struct {
	Phase     string  `json:"phase"`
	Handler   string  `json:"handler"`
	At        string  `json:"at"`
	WaitingOn string  `json:"waiting_on"`
	Elapsed   float64 `json:"elapsed_seconds"`
	Count     int     `json:"count"`
}

type timerRow struct {
	File           string    `json:"file"`
	Line           int       `json:"line"`
	Runs           uint64    `json:"runs"`
	Errors         uint64    `json:"errors"`
	SocketFailures uint64    `json:"socket_failures"`
	RedisRefusals  uint64    `json:"redis_refusals"`
	LoggedErrors   uint64    `json:"logged_errors"`
	LastClean      time.Time `json:"last_clean,omitzero"`
	Period         float64   `json:"period_seconds"`
	Set            time.Time `json:"set,omitzero"`
	Gone           bool      `json:"gone"`
	Recent         []runRow  `json:"recent"`
}

type runRow struct {
	Start          time.Time `json:"start"`
	Duration       float64   `json:"seconds"`
	Failed         bool      `json:"failed"`
	SocketFailures int       `json:"socket_failures"`
	RedisRefusals  int       `json:"redis_refusals"`
	LoggedErrors   int       `json:"logged_errors"`
}

type nameRow struct {
	Name      string       `json:"name"`
	Addresses []netip.Addr `json:"addresses"`
	Age       float64      `json:"age_seconds"`
	Expired   bool         `json:"expired"`
	Stale     bool         `json:"stale"`
	Failure   string       `json:"failure,omitempty"`
	Changes   uint64       `json:"changes"`
}

type poolRow struct {
	Target  string `json:"target"`
	Size    int    `json:"size"`
	Active  int    `json:"active"`
	Idle    int    `json:"idle"`
	Waiting int    `json:"waiting"`
}

type upstreamRow struct {
	Name     string            `json:"name"`
	Scripted bool              `json:"scripted"`
	Idle     int               `json:"idle"`
	Tries    map[string]uint64 `json:"tries"`
	Peers    []peerRow         `json:"peers"`
}

type peerRow struct {
	Address  string `json:"address"`
	State    string `json:"state"`
	Backup   bool   `json:"backup"`
	Active   int    `json:"active"`
	Requests uint64 `json:"requests"`
	Failures uint64 `json:"failures"`
}

type dictRow struct {
	Name      string `json:"name"`
	Capacity  int64  `json:"capacity_bytes"`
	Free      int64  `json:"free_bytes"`
	Entries   int    `json:"entries"`
	Evictions uint64 `json:"evictions"`
	Refusals  uint64 `json:"refusals"`
}

func (m *Monitor) report() *report {
	r := &report{
		Version: version.String(), Now: time.Now(), Started: m.started, Reasons: append([]string{}, m.Unready()...),
		Reloads: m.counts.reloads.Load(), LastReloadFailed: m.counts.lastReloadFailed.Load(), Errors: m.errors.newestFirst(),
		Workers: []workerRow{}, Stuck: []stuckRow{}, Timers: []timerRow{}, Names: []nameRow{},
		ReloadErrors: []string{}, StartErrors: []string{}, Pools: []poolRow{}, Upstreams: []upstreamRow{}, Dictionaries: []dictRow{},
	}
	r.Ready = len(r.Reasons) == 0
	for _, listener := range m.counts.byListener() {
		listener.each(func(_, status int, n uint64) {
			r.Requests += n
			if status/100 == 5 {
				r.ServerErrors += n
			}
		})
	}
	if cfg := m.process.Config(); cfg != nil {
		r.Connections = cfg.Stats.Active.Load()
		r.addLua(cfg, &m.history)
		r.addNetwork(cfg)
	}
	if m.Dev != nil {
		r.Dev = m.Dev.Report()
	}
	return r
}

func (r *report) addLua(cfg *config.Config, h *history) {
	h.mu.Lock()
	defer h.mu.Unlock()
	snapshot := lua.Snapshot(cfg)
	for _, old := range h.draining {
		snapshot.Stuck = append(lua.Snapshot(old).Stuck, snapshot.Stuck...)
	}
	short := func(path string) string { return strings.TrimPrefix(path, cfg.Prefix) }
	relative := func(message string) string { return strings.ReplaceAll(" "+message, " "+cfg.Prefix, " ")[1:] }
	for i := range r.Errors {
		r.Errors[i].Message = relative(r.Errors[i].Message)
	}
	for _, message := range h.reloadErrors {
		r.ReloadErrors = append(r.ReloadErrors, relative(message))
	}
	for _, message := range h.startErrors {
		r.StartErrors = append(r.StartErrors, relative(message))
	}
	for _, w := range snapshot.Workers {
		r.Workers = append(r.Workers, workerRow{w.ID, w.Stalled, w.Held.Seconds(), w.Waiting, w.PendingTimers, w.RunningTimers})
	}
	for _, s := range snapshot.Stuck {
		r.Stuck = append(r.Stuck, stuckRow{s.Phase.Name, short(s.Handler), short(s.At), s.WaitingOn, s.Elapsed.Seconds(), s.Count})
	}
	for _, t := range continueTimers(h.timers, snapshot.Timers, r.Now) {
		row := timerRow{
			short(t.File), t.Line, t.Runs, t.Errors, t.SocketFailures, t.RedisRefusals, t.LoggedErrors, t.LastClean,
			t.Period.Seconds(), t.Set, !t.gone.IsZero(), []runRow{},
		}
		for _, run := range t.Recent {
			row.Recent = append(row.Recent, runRow{
				run.Start, run.Duration.Seconds(), run.Failed, run.SocketFailures, run.RedisRefusals, run.LoggedErrors,
			})
		}
		r.Timers = append(r.Timers, row)
	}
	dicts := ngxapi.Dicts(cfg)
	for _, name := range slices.Sorted(maps.Keys(dicts)) {
		d := dicts[name].Stats()
		r.Dictionaries = append(r.Dictionaries, dictRow{name, d.Capacity, d.FreeSpace, d.Entries, d.Evictions, d.Refusals})
	}
}

func (r *report) addNetwork(cfg *config.Config) {
	names := cfg.Names.Names()
	for _, n := range names[:min(len(names), maxRows)] {
		r.Names = append(r.Names, nameRow{n.Name, append([]netip.Addr{}, n.Addrs...), n.Age.Seconds(), n.Expired, n.Stale, n.Failure, n.Changes})
	}
	pools := ngxapi.SocketPools.Of(cfg).Snapshot()
	for _, p := range pools[:min(len(pools), maxRows)] {
		r.Pools = append(r.Pools, poolRow{p.Target, p.Size, p.Active, p.Idle, p.Waiting})
	}
	for _, u := range upstreams(cfg) {
		row := upstreamRow{u.Name, u.Scripted, u.Idle, map[string]uint64{}, []peerRow{}}
		for result, n := range u.Results {
			if n > 0 {
				row.Tries[peers.Result(result).String()] = n
			}
		}
		// The servers of a scripted upstream are placeholders.
		if !u.Scripted {
			for _, p := range u.Peers {
				row.Peers = append(row.Peers, peerRow{cmp.Or(p.Addr, p.Server), string(p.State), p.Backup, p.Active, p.Requests, p.Failures})
			}
		}
		r.Upstreams = append(r.Upstreams, row)
	}
}

// upstreams describes those of both protocols. The names of stream's start with "stream/".
func upstreams(cfg *config.Config) []peers.Info {
	all := upstream.Groups.Snapshot(cfg)
	for _, u := range streamproxy.Groups.Snapshot(cfg) {
		u.Name = "stream/" + u.Name
		all = append(all, u)
	}
	return all
}
