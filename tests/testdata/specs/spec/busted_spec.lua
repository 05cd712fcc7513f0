expose("for later files", function()
    _G.exposed = true
end)

describe("hooks", function()
    local order = {}
    local function step(name)
        return function() order[#order + 1] = name end
    end

    describe("outer", function()
        setup(step "setup")
        lazy_setup(step "lazy")
        before_each(step "before")
        after_each(step "after")
        teardown(step "teardown")
        describe("inner", function()
            before_each(step "inner-before")
            after_each(step "inner-after")
            it("runs", function()
                finally(step "finally")
                step "test" ()
            end)
        end)
        describe("empty", function() lazy_setup(step "never") end)
    end)

    it("run in busted's order", function()
        assert.equal("setup lazy before inner-before test finally inner-after after teardown", table.concat(order, " "))
    end)

    insulate("insulated", function()
        _G.leak = true
    end)

    it("does not see what was insulated", function()
        assert.is_nil(_G.leak)
    end)

    pending("is skipped", function() error("ran") end)
    it("is skipped midway", function()
        pending("not yet")
        error("ran")
    end)
end)

describe("assertions", function()
    local cycle, other = {}, {}
    cycle.next, other.next = cycle, other
    local function raise(value)
        return function() error(value) end
    end

    -- Each has arguments for which it holds, and then for which it does not.
    for _, case in ipairs {
        { "equal", { 1, 1 }, { {}, {} } },
        { "same", { { a = { 1 } }, { a = { 1 } } }, { { a = 1 }, { a = 1, b = false } } },
        { "same", { cycle, other }, { 1, "1" } },
        { "near", { 1, 1.1, 0.2 }, { 1, 2, 0.2 } },
        { "matches", { "^a.", "ab" }, { "a.", "ab", 1, true } },
        { "truthy", { 0 }, { false } },
        { "falsy", { false }, { "" } },
        { "True", { true }, { 1 } },
        { "false", { false }, {} },
        { "nil", {}, { false } },
        { "table", { {} }, { "" } },
        { "unique", { { {}, {} } }, { { {}, {} }, true } },
        { "error", { raise "a", "a" }, { raise "ab", "a" } },
        { "errors", { raise { 1 }, { 1 } }, { function() end } },
        { "error_matches", { raise "abc", "b" }, { raise "abc", "x" } },
    } do
        local name, holds, fails = unpack(case)
        it(name, function()
            local outcomes = {}
            for _, assertion in ipairs { assert.is[name], assert["is_not_" .. name] } do
                table.insert(outcomes, (pcall(assertion, unpack(holds))))
                table.insert(outcomes, (pcall(assertion, unpack(fails))))
            end
            assert(outcomes[1] and not outcomes[2] and not outcomes[3] and outcomes[4])
        end)
    end

    it("refuses a misspelt name", function()
        assert.error(function() assert.is_ture(true) end, 'unknown assertion or modifier "ture"')
    end)

    it("can be added", function()
        require("say"):set("even", "%s is odd")
        assert:register("assertion", "even_number", function(_, args) return args[1] % 2 == 0 end, "even")
        assert.is_even_number(2)
        assert.error(function() assert.message("why").is.even_number(3) end, "why\n3 is odd")
    end)
end)

describe("spies", function()
    it("keep arguments as they were", function()
        local object, list = { add = function(a) return #a end }, { 1 }
        local original, s = object.add, spy.on(object, "add")
        object.add(list, "x")
        list[2] = 2
        assert.spy(s).was.called(1)
        assert.spy(s).was_called_with({ 1 }, match.is_string())
        assert.spy(s).was_called_with(match.is_ref(list), match._)
        assert.spy(s).was_not_called_with({ 1 })
        assert.spy(s).was_not_called_with(match._, match.is_not.matches("x"))
        assert.spy(s).returned_with(1)
        object:add()
        assert.spy(s).was_called_with(object)
        assert.error(function() assert.spy(s).was_not_called() end)
        s:revert()
        assert.equal(original, object.add)
    end)

    it("can be stubs and mocks", function()
        local snapshot, object = assert:snapshot(), { get = error, inner = { put = error } }
        stub(object, "get", 1, 2).on_call_with("key").returns(3)
        assert.same({ 3, 1, 2 }, { object.get("key"), object.get() })
        mock(object, true).inner.put("x")
        assert.stub(object.inner.put).was.called_with("x")
        snapshot:revert()
        assert.same({ get = error, inner = { put = error } }, object)
    end)
end)
