// Package registry is `gateway registry`, which lists the proxies in a Redis
// registry: a hash of JSON rows, and a sorted set of heartbeats scored in
// milliseconds. It only reads, and loads no configuration.
package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/redis/go-redis/v9"
)

// proxy is one id of the registry, as --json prints it.
type proxy struct {
	ID    string `json:"id"`
	Alive bool   `json:"alive"`
	// AgeMS is the time since the last beat, or nil if there has been none.
	AgeMS *int64 `json:"age_ms"`
	// Row is nil if there is none. One that is not JSON is given as a string.
	Row     json.RawMessage `json:"row"`
	Problem string          `json:"problem,omitempty"`
}

type listing struct {
	Time    time.Time `json:"time"`
	Alive   int       `json:"alive"`
	Proxies []proxy   `json:"proxies"`
}

func read(ctx context.Context, client redis.Cmdable, o *options) (listing, error) {
	rows, err := client.HGetAll(ctx, o.rowsKey).Result()
	if err != nil {
		return listing{}, fmt.Errorf("cannot read %s: %w", o.rowsKey, err)
	}
	beats, err := client.ZRangeWithScores(ctx, o.beatsKey, 0, -1).Result()
	if err != nil {
		return listing{}, fmt.Errorf("cannot read %s: %w", o.beatsKey, err)
	}
	all := judge(rows, beats, time.Now(), o.maxAge)
	if o.id != "" {
		return all.only(o.id), nil
	}
	return all, nil
}

// only narrows the listing to one id, which is listed even if the registry lacks it.
func (l listing) only(id string) listing {
	p := proxy{ID: id, Problem: "no row and no beat"}
	if i := slices.IndexFunc(l.Proxies, func(p proxy) bool { return p.ID == id }); i >= 0 {
		p = l.Proxies[i]
	}
	l.Proxies, l.Alive = []proxy{p}, 0
	if p.Alive {
		l.Alive = 1
	}
	return l
}

func judge(rows map[string]string, beats []redis.Z, now time.Time, maxAge time.Duration) listing {
	byID := map[string]proxy{}
	for id, row := range rows {
		p := proxy{ID: id, Row: json.RawMessage(row), Problem: "row without a beat"}
		if !json.Valid(p.Row) {
			p.Row, _ = json.Marshal(row) // a string always encodes
		}
		byID[id] = p
	}
	for _, beat := range beats {
		id := fmt.Sprint(beat.Member)
		age := now.UnixMilli() - int64(max(min(beat.Score, 1e15), 0))
		p := proxy{ID: id, Row: byID[id].Row, AgeMS: &age, Alive: age <= maxAge.Milliseconds()}
		switch {
		case p.Row == nil:
			p.Alive, p.Problem = false, "beat without a row" // it runs, but nobody can discover it
		case -age > maxAge.Milliseconds():
			p.Problem = "beat in the future: check the clocks"
		}
		byID[id] = p
	}
	result := listing{Time: now, Proxies: []proxy{}}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		result.Proxies = append(result.Proxies, byID[id])
		if byID[id].Alive {
			result.Alive++
		}
	}
	return result
}

// printable keeps what is stored in Redis from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) || c == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}

func (l listing) writeTable(w io.Writer) error {
	var text strings.Builder
	text.WriteString("ID\tSTATE\tLAST BEAT\tROW\n")
	for _, p := range l.Proxies {
		state, age, row := "dead", "never", printable(string(p.Row))
		if p.Alive {
			state = "alive"
		}
		if p.AgeMS != nil {
			age = fmt.Sprintf("%.1fs ago", float64(*p.AgeMS)/1000)
		}
		if p.Problem != "" {
			row = strings.TrimSpace("(" + p.Problem + ") " + row)
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\n", printable(p.ID), state, age, row)
	}
	fmt.Fprintf(&text, "%d of %d alive\n", l.Alive, len(l.Proxies))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}
