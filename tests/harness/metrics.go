package harness

import (
	"net/http"
	"strconv"
	"strings"
)

// Metrics reads the status listener on {{port_status}}, by series: the name and
// any labels. It is empty if there is no answer, and any goroutine may call it.
func (g *Gateway) Metrics() map[string]float64 {
	reply, _ := g.Try(http.MethodGet, "http://127.0.0.1:{{port_status}}/metrics", "")
	series := map[string]float64{}
	for line := range strings.Lines(reply.Body) {
		if cut := strings.LastIndexByte(line, ' '); cut > 0 && line[0] != '#' {
			series[line[:cut]], _ = strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
		}
	}
	return series
}
