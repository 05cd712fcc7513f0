package luals

import (
	"encoding/json"
	"strings"
	"testing"

	"gateway/internal/luart"
)

func TestDefinitionsAreLuaAndFollowTheRows(t *testing.T) {
	files := Definitions()
	for name, text := range files {
		if err := luart.InlineChunk("@"+name, text).Compile(); err != nil {
			t.Error(err)
		}
	}
	for name, wanted := range map[string][]string{
		"globals.lua":      {"\nngx = {}\n", "\nngx.req = {}\n", "\nngx.timer.every = function(...) end\n", "---@type any\nngx.var = nil\n", "---Phases: rewrite, "},
		"ngx.balancer.lua": {"---@meta ngx.balancer\n", "\nM.set_current_peer = function", "\nreturn M\n"},
	} {
		for _, want := range wanted {
			if !strings.Contains(files[name], want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
	if !json.Valid([]byte(Settings)) {
		t.Error(".luarc.json is not JSON")
	}
}
