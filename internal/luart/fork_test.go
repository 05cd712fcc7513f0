package luart

import (
	"sync"
	"testing"

	"gateway/internal/luart/lval"
)

const initData = `
	function build()
		local shared = {n = 1}
		local d = {
			list = {3, 1, 2}, words = {"a", "b"}, empty = {}, record = {x = 1, y = shared}, shared = shared,
			holes = {1, nil, 3, [10] = 4, [1.5] = 5, [true] = 6}, long = {}, wide = {},
			heir = setmetatable({}, {__index = {x = "inherited"}}), mixed = {{f = tostring, s = shared}},
		}
		for i = 1, 1000 do d.long[i], d.wide["k" .. i] = i, {i} end
		d.wide.shared, d.record.cycle = shared, d.record
		return d
	end
	function show(v, depth)
		if type(v) ~= "table" or depth == 0 then return type(v) == "table" and "{}" or tostring(v) end
		local parts = {}
		for key, value in pairs(v) do parts[#parts + 1] = show(key, 0) .. "=" .. show(value, depth - 1) end
		return "{" .. table.concat(parts, ",") .. "}"
	end
	data = build()`

// Each use is the first that a table meets in its worker, and must give what it gives on a table of the worker's own.
func TestBorrowedTablesActAsCopies(t *testing.T) {
	t.Parallel()
	uses := []string{
		"return #t", "return t[1], t[3], t[10], t[1.5], t[true]", "return t.x, t.k7, t.none", "return t['k' .. 9]",
		"return next(t)", "return next(t, 1)", "return rawget(t, 'x'), rawget(t, 2)", "return unpack(t, 1, 3)", "return unpack(t)",
		"local n = 0 for _ in ipairs(t) do n = n + 1 end return n", "local n = 0 for _ in pairs(t) do n = n + 1 end return n",
		"t.x = 5", "t.new = 5", "t.x, t.k1 = nil", "t[1] = 5", "t[#t + 1] = 5", "t[#t] = nil", "t[{}] = 1", "rawset(t, 'z', 1)",
		"table.insert(t, 9)", "table.insert(t, 1, 9)", "return table.remove(t)", "return table.remove(t, 1)", "table.sort(t)",
		"return table.concat(t, ',')", "return table.maxn(t), table.getn(t)", "return table.move(t, 1, 2, 2)",
		"return table.move({7, 8}, 1, 2, 1, t)", "require 'table.clear'(t)", "return require 'table.clone'(t)",
		"return require 'table.nkeys'(t)", "return require 'table.isempty'(t)", "return require 'table.isarray'(t)",
		"return setmetatable({}, {__index = t}).x", "return setmetatable({}, t).x", "setmetatable({}, {__newindex = t}).x = 2",
		"return getmetatable(t)", "return setmetatable(t, {__index = {none = 1}}).none", "return ('x'):gsub('x', t)",
		"return setfenv(function() y = 3 return x end, t)()", "return t.y == d.shared, t.shared == d.shared, t.cycle == t",
		"return t[1].s == d.shared", "local s = t.shared s.n = 2 collectgarbage('step') return t.shared.n",
	}
	for _, tier := range []Tier{TierInterpreted, TierCompiled} {
		template := newRig(Limits{})
		template.rt.opts.Tier = tier
		template.run(initData)
		var group sync.WaitGroup
		for _, use := range uses {
			group.Go(func() {
				worker := rig{template.Fork(0, 1), template.log}
				defer worker.Close()
				result := worker.run(`
					local function use(d, t) ` + use + ` end
					local function try(d, name) return show({pcall(use, d, d[name])}, 3) .. show(d[name], 2) end
					local own, _ = build(), setmetatable({}, {__mode = "k"})
					for name in ("list words empty record holes long wide heir mixed"):gmatch("%a+") do
						local got, want = try(data, name), try(own, name)
						if got ~= want then return name .. ": " .. got:sub(1, 200) .. ", want " .. want:sub(1, 200) end
					end
					return "same"`)
				if got := lval.RawString(result.Value); got != "same" {
					t.Errorf("tier %v: %s: %s %v", tier, use, got, result.Err)
				}
			})
		}
		group.Wait()
		template.Close()
	}
}

func TestWeakTablesAndFinalizersOfInitWorkInEachWorker(t *testing.T) {
	t.Parallel()
	template := newCollectingRig(t)
	template.run(`data, w = {a = {b = {}}}, weak "k" w[data.a.b] = 1 g = guard(function() ran = true end)`)
	for id := range 2 {
		worker := rig{template.Fork(id, id), template.log}
		worker.expect(t, `collect() return w[data.a.b] .. tostring(ran)`, "1nil")
		worker.expect(t, `data.a, g = nil collect() return size(w) .. tostring(ran)`, "0true")
		worker.Close()
	}
}
