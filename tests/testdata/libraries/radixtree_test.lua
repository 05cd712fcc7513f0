local check = require "check"
local radixtree = require "resty.radixtree"

local user = { id = 1, paths = { "/users/:name/files/*path" }, methods = { "GET" }, metadata = "file" }
local router = radixtree.new {
    { paths = "/*", metadata = "any" },
    { paths = { "/users", "/people" }, metadata = "list" },
    user,
    { paths = "/api/*", metadata = "low" },
    { paths = "/api/*", priority = 1, hosts = { "*.A.test", "b.test" }, metadata = "high" },
    { paths = "/run", filter_fun = function(vars, _, n) return vars.ok and n == 2 end, handler = error },
}
check.is("list any any nil", router:match "/people", router:match "/people/",
    router:match "/users/ann", router:match "x")
check.is("low high high low", router:match "/api/", router:match("/api/x", { host = "X.a.test" }),
    router:match("/api/x", { host = "b.test" }), router:match("/api/x", { host = "a.test" }))

local found = { stale = true }
check.is("file", router:match("/users/ann/files/a/b", { method = "GET", matched = found }))
check.is("ann a/b GET nil", found.name, found.path, found._method, found.stale)
check.is("any", router:match("/users/ann/files/a", { method = "PUT", matched = found }))
check.is("users/ann/files/a /*", found[":ext"], found._path)

check.fails("2", router.dispatch, router, "/run", { vars = { ok = true } }, 2)
check.is("nil missing handler", router:dispatch("/run", { vars = { ok = true } }, 3))

local moved = { id = 1, paths = "/files/:name", metadata = "moved" }
router:update_route(user, moved)
check.is("any moved", router:match("/users/a/files/b", { method = "GET" }), router:match "/files/x")
router:delete_route(moved)
check.is("any", router:match "/files/x")
check.is("nil", radixtree.new({ { paths = "/:a", metadata = 1 } }, { no_param_match = true }):match "/b")
check.fails("missing argument metadata or handler", radixtree.new, { { paths = "/" } })
