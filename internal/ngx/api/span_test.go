package ngxapi

import (
	"slices"
	"testing"

	"gateway/internal/net/resp"
)

func TestOnlyNamesAreTakenFromRedisCommands(t *testing.T) {
	var sent []byte
	for _, command := range [][]string{{"auth", "*1\r\n$3\r\nKEY\r\n"}, {"get", "a"}, {"GET", "b"}, {"set k secret"}} {
		sent = resp.AppendCommand(sent, len(command))
		for _, word := range command {
			sent = resp.AppendWord(sent, word)
		}
	}
	want := []string{"AUTH", "GET", "OTHER"}
	if names, count, _ := commandNames(sent); count != 4 || !slices.Equal(names, want) {
		t.Errorf("%d commands, named %q", count, names)
	}
	for cut := range sent {
		if names, _, _ := commandNames(sent[:cut]); !slices.Equal(names, want[:len(names)]) {
			t.Errorf("cut at %d: %q", cut, names)
		}
	}
}

func TestRedisErrorsAreCutToTheirCode(t *testing.T) {
	for message, want := range map[string]string{
		"ERR unknown command 'x', with args beginning with: 'secret'": "ERR", "NOAUTH": "NOAUTH", "secret from a script": "error reply", "": "error reply",
		"SECRET from a script": "error reply",
	} {
		if got := withoutArguments(message); got != want {
			t.Errorf("%q gave %q", message, got)
		}
	}
}
