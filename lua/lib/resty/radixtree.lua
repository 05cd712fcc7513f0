-- lua-resty-radixtree. Routes are filed by whole path or by prefix, and a match tries one prefix
-- for each length that is in use: a few hash lookups are quicker here than a walk down a tree.
local clear = require "table.clear"
local Route = require "resty.radixtree.internal.route"

local _M = { _VERSION = 1.7 }
local metatable = { __index = _M }
local NONE = {}

local function note_length(lengths, length)
    local at = 1
    while lengths[at] and lengths[at] > length do
        at = at + 1
    end
    if lengths[at] ~= length then
        table.insert(lengths, at, length)
    end
end

-- Returns the table in which a path's routes are filed, and their key there.
local function place(self, path, options)
    local prefix = Route.prefix(path, options)
    return prefix and self.by_prefix or self.by_path, prefix or path
end

local function insert(self, route, options)
    local index, key = place(self, route.path, options)
    if not index[key] then
        index[key] = {}
        if index == self.by_prefix then
            note_length(self.lengths, #key)
        end
    end
    local routes = index[key]
    local at = #routes + 1
    while at > 1 and route:precedes(routes[at - 1]) do
        at = at - 1
    end
    table.insert(routes, at, route)
end

local function remove(self, path, id, options)
    local index, key = place(self, path, options)
    for at, route in ipairs(index[key] or NONE) do
        if route.id == id and route.path == path then
            table.remove(index[key], at)
            index[key] = index[key][1] and index[key]
            return
        end
    end
    ngx.log(ngx.ERR, "removed route does not exist: ", path, " ", tostring(id))
end

-- Removes one route and adds another. Either may be nil, and nothing changes if the new one is wrong.
local function replace(self, old, new, options)
    local routes = {}
    for i, path in ipairs(new and Route.list(new.paths or error("missing argument paths", 0)) or NONE) do
        routes[i] = Route.new(path, new, options)
    end
    for _, path in ipairs(old and Route.list(old.paths) or NONE) do
        remove(self, path, old.id, options)
    end
    for _, route in ipairs(routes) do
        insert(self, route, options)
    end
end

function _M.new(routes, options)
    if not routes then
        return nil, "missing argument route"
    end
    local self = setmetatable({ by_path = {}, by_prefix = {}, lengths = {} }, metatable)
    for _, route in ipairs(routes) do
        replace(self, nil, route, options)
    end
    return self
end

function _M:add_route(route, options)
    return route == nil and "illegal route" or replace(self, nil, route, options)
end

function _M:delete_route(route, options)
    return route == nil and "illegal route" or replace(self, route, nil, options)
end

function _M:update_route(old, new, options)
    return (old == nil or new == nil) and "illegal argument." or replace(self, old, new, options)
end

-- There is no C memory to release.
function _M.free() end

local function first_of(routes, path, request, ...)
    for i = 1, #routes do
        local route = routes[i]
        if route:takes(path, request, ...) then
            if request.matched then
                request.matched._path = route.path
            end
            return route
        end
    end
end

local function find(self, path, request, ...)
    if type(path) ~= "string" then
        error("invalid argument path", 3)
    end
    if request.host then
        request.host = request.host:lower()
    end
    if request.matched then
        clear(request.matched)
    end
    local routes = self.by_path[path]
    local route = routes and first_of(routes, path, request, ...)
    for _, length in ipairs(self.lengths) do
        if route then
            break
        end
        routes = length <= #path and self.by_prefix[path:sub(1, length)]
        route = routes and first_of(routes, path, request, ...)
    end
    return route or nil
end

function _M:match(path, request)
    local route = find(self, path, request or {})
    return route and route.metadata
end

function _M:dispatch(path, request, ...)
    local route = find(self, path, request or {}, ...)
    if not route then
        return nil
    elseif type(route.handler) ~= "function" then
        return nil, "missing handler"
    end
    route.handler(...)
    return true
end

return _M
