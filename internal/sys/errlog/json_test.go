package errlog

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
)

type keptLines [][]byte

func (k *keptLines) WriteLog(_ Level, line []byte) { *k = append(*k, bytes.Clone(line)) }

type timerSource struct{}

func (timerSource) LogNumber() uint64 { return 7 }

func (timerSource) AppendLogContext(line []byte) []byte {
	return append(line, ", context: ngx.timer"...)
}

func TestJSONTargetsGetOneObjectALine(t *testing.T) {
	for message, want := range map[string]string{
		"a \"b\"\n\t<c>\x00":           "a \"b\"\n\t<c>\x00",
		"stray \xff":                   "stray \uFFFD",
		strings.Repeat("x", 2*MaxLine): strings.Repeat("x", MaxLine),
	} {
		var text, objects keptLines
		New(Target{Sink: &text, Level: Error}, Target{Sink: &objects, Level: Error, JSON: true}).Log(Crit, timerSource{}, message)
		var got struct {
			Time                    time.Time
			Level, Message, Context string
			Connection              int
		}
		err := json.Unmarshal(objects[0], &got)
		if err != nil || bytes.Count(objects[0], []byte("\n")) != 1 || !bytes.Contains(text[0], []byte("[crit]")) ||
			got.Time.IsZero() || got.Level != "crit" || got.Message != want || got.Context != "ngx.timer" || got.Connection != 7 {
			t.Errorf("%.200s: %v", objects[0], err)
		}
	}
}

func TestAHeldLineBecomesJSON(t *testing.T) {
	var objects keptLines
	New(Target{Sink: New(Target{Sink: &objects, Level: Warn, JSON: true}), Level: Warn}).Logf(Warn, "a: b")
	if !bytes.HasSuffix(objects[0], []byte(`,"message":"a: b"}`+"\n")) {
		t.Errorf("got %s", objects[0])
	}
}
