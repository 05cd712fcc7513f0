package errlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"time"
)

// FormatVariable chooses the format of every error log that does not name one.
const FormatVariable = "GATEWAY_ERROR_LOG_FORMAT"

// JSONByDefault reads FormatVariable.
func JSONByDefault() (bool, error) {
	switch format := os.Getenv(FormatVariable); format {
	case "", "text", "json":
		return format == "json", nil
	default:
		return false, fmt.Errorf(`invalid value %q in %s, it must be "text" or "json"`, format, FormatVariable)
	}
}

// Fielded is a Source that can name the parts of its context. Parsing the text for
// them would let a client forge one.
type Fielded interface {
	LogFields(add func(name, value string))
}

// jsonLine returns one object and a newline. A source that is not Fielded gives one member, "context".
func jsonLine(level Level, source Source, message string) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	add := func(name, value string) {
		line.WriteString(`,"` + name + `":`)
		_ = encoder.Encode(value[:min(len(value), MaxLine)]) // a string always encodes
		line.Truncate(line.Len() - len("\n"))
	}
	line.WriteString(time.Now().Format(`{"time":"2006-01-02T15:04:05.000Z07:00"`))
	add("level", max(level, Emerg).String())
	line.WriteString(`,"pid":` + strconv.FormatInt(pid, 10))
	if source != nil && source.LogNumber() != 0 {
		line.WriteString(`,"connection":` + strconv.FormatUint(source.LogNumber(), 10))
	}
	add("message", message)
	addStated := func(name, value string) {
		if value != "" {
			add(name, value)
		}
	}
	if fielded, ok := source.(Fielded); ok {
		fielded.LogFields(addStated)
	} else if source != nil {
		addStated("context", string(bytes.TrimPrefix(bytes.TrimLeft(source.AppendLogContext(nil), ", "), []byte("context: "))))
	}
	line.WriteString("}\n")
	return line.Bytes()
}

// messageOf returns what follows the time, level and process of a line of text.
func messageOf(line []byte) string {
	_, message, _ := bytes.Cut(line, []byte(": "))
	return string(bytes.TrimSuffix(message, []byte("\n")))
}
