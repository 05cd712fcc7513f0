-- The assertions of the scripts beside this one.
local check = {}

-- Compares the values, joined by spaces, with want.
function check.is(want, ...)
    local got = {}
    for i = 1, select("#", ...) do
        got[i] = tostring((select(i, ...)))
    end
    got = table.concat(got, " ")
    if got ~= want then
        error(string.format("got %q, want %q", got, want), 2)
    end
end

-- Calls a function that must raise an error with want in it.
function check.fails(want, ...)
    local ok, err = pcall(...)
    if ok or not tostring(err):find(want, 1, true) then
        error(string.format("got %q, want the error %q", tostring(err), want), 2)
    end
end

return check
