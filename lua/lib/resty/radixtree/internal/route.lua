-- One path of a resty.radixtree route: what it is filed under, and which requests it takes.
local Route = {}
Route.__index = Route

local METHODS = {
    GET = true, POST = true, PUT = true, DELETE = true, PATCH = true,
    HEAD = true, OPTIONS = true, CONNECT = true, TRACE = true, PURGE = true,
}

-- Returns a route's field as a list: it may also be one string.
function Route.list(value)
    return type(value) == "string" and { value } or value
end

-- Returns the text that a request's path must begin with, or nil if it must equal the whole path.
function Route.prefix(path, options)
    local at = not (options and options.no_param_match) and path:find(":", 1, true)
    local star = not at and path:find("*", 1, true)
    return (at or star) and path:sub(1, (at or star) - 1) or nil, at or star and star < #path
end

-- The other segments are regular expressions, as they are in the original.
local function parameters(path)
    local names = {}
    local pattern = path:gsub("[^/]+", function(segment)
        local sign, name = segment:match "^([:*])(.*)"
        if sign then
            names[#names + 1] = sign == "*" and name == "" and ":ext" or name
            return sign == ":" and "([^/]+)" or [[([\s\S]*)]]
        end
    end)
    return names[1] and pattern, names
end

local function method_set(methods)
    if type(methods) ~= "table" then
        return METHODS[methods] and { [methods] = true }
    end
    local set = {}
    for _, method in ipairs(methods) do
        set[method] = METHODS[method] or error("invalid argument methods: " .. tostring(method), 0)
    end
    return next(set) and set
end

-- Builds a matcher of another library, which is needed only by routes that use it.
local function matcher(module, rules, complaint)
    local built, err = require(module).new(rules)
    return built or error(complaint .. err, 0)
end

function Route.new(path, spec, options)
    if type(path) ~= "string" then
        error("invalid argument path", 0)
    elseif spec.metadata == nil and spec.handler == nil then
        error("missing argument metadata or handler", 0)
    elseif spec.vars and type(spec.vars) ~= "table" then
        error("invalid argument vars", 0)
    end
    local self = setmetatable({
        path = path, id = spec.id, priority = spec.priority or 0, metadata = spec.metadata, handler = spec.handler,
        filter = spec.filter_fun, methods = method_set(spec.methods),
        vars = spec.vars and matcher("resty.expr.v1", spec.vars, "failed to handle expression: "),
        addresses = spec.remote_addrs
            and matcher("resty.ipmatcher", Route.list(spec.remote_addrs), "invalid IP address: "),
    }, Route)
    for i, host in ipairs(Route.list(spec.hosts) or {}) do
        self.hosts = self.hosts or {}
        self.hosts[i] = { name = host:lower(), suffix = host:lower():match "^%*(.*)", port = host:find(":", 1, true) }
    end
    local prefix, has_parameters = Route.prefix(path, options)
    if prefix then
        self.has_parameters, self.pattern, self.names = has_parameters, parameters(path)
    end
    return self
end

function Route:precedes(other)
    if self.priority ~= other.priority then
        return self.priority > other.priority
    end
    return #self.path > #other.path
end

-- Returns the name to report for the request's host, if the route has that host.
function Route:find_host(request)
    for _, host in ipairs(self.hosts) do
        local asked = host.port and request.vars and request.vars.http_host or request.host
        if not host.suffix and asked == host.name then
            return request.host
        elseif host.suffix and (host.suffix == "" or asked:sub(-#host.suffix) == host.suffix) then
            return host.name
        end
    end
end

function Route:passes_vars(request)
    local ok, err = self.vars:eval(request.vars, request)
    if ok == nil then
        ngx.log(ngx.ERR, "failed to eval expression: ", err)
    end
    return ok
end

function Route:takes_path(path, matched)
    if not self.pattern or not (self.has_parameters or matched) then
        return true
    end
    local found = ngx.re.match(path, self.pattern, "jo")
    if not found or found[0] ~= path then
        return false
    end
    for i = 1, matched and #self.names or 0 do
        matched[self.names[i]] = found[i] or nil
    end
    return true
end

function Route:takes(path, request, ...)
    if self.methods and not self.methods[request.method] then
        return false
    elseif self.addresses and not self.addresses:match(request.remote_addr) then
        return false
    end
    local matched, host = request.matched, self.hosts and request.host and self:find_host(request)
    if self.hosts and not host then
        return false
    end
    if matched then
        matched._method, matched._host = request.method, host
    end
    return (not self.vars or self:passes_vars(request))
        and (not self.filter or self.filter(request.vars or ngx.var, request, ...))
        and self:takes_path(path, matched)
end

return Route
