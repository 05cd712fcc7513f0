-- lua-resty-upstream-healthcheck: probes an upstream's peers from a timer, and marks them down or up.
-- Peers are listed afresh in each round, and their records go by address, so both follow DNS and reloads.
local upstream = require "ngx.upstream"

local _M = { _VERSION = "0.08" }

-- The names of the upstreams that this worker has a checker for.
local checked = {}

local function peers_of(name, backup)
    return (backup and upstream.get_backup_peers or upstream.get_primary_peers)(name)
end

local function key(checker, what, peer)
    return what .. ":" .. checker.upstream .. (peer.backup and ":b" or ":p") .. peer.name
end

-- The peer's id may have changed while it was being probed.
local function set_down(checker, peer, down)
    peer.down = down
    for _, current in ipairs(peers_of(checker.upstream, peer.backup)) do
        if current.name == peer.name then
            upstream.set_peer_down(checker.upstream, peer.backup, current.id, down)
        end
    end
end

-- Returns what is wrong with the peer, if anything is.
local function fault(checker, sock, peer)
    local name = peer.name
    local host, port = name:match "^(.*):(%d+)$"
    local ok, err
    if host then
        ok, err = sock:connect(host, checker.port or tonumber(port))
    else
        ok, err = sock:connect(name)
    end
    if not ok then
        return "failed to connect to " .. name .. ": " .. err
    end
    if checker.type == "https" then
        ok, err = sock:sslhandshake(nil, checker.host, checker.ssl_verify ~= false)
        if not ok then
            return "failed to ssl handshake to " .. name .. ": " .. err
        end
    end
    ok, err = sock:send(checker.http_req)
    if not ok then
        return "failed to send request to " .. name .. ": " .. err
    end
    local line
    line, err = sock:receive()
    if not line then
        return "failed to receive status line from " .. name .. ": " .. err
    elseif not checker.statuses then
        return nil
    end
    local status = tonumber(line:upper():match "^HTTP/%d+%.%d+%s+(%d+)" or "")
    if not status then
        return "bad status line from " .. name .. ": " .. line
    end
    return not checker.statuses[status] and "bad status code from " .. name .. ": " .. status
end

local function record(checker, peer, failed)
    local dict = checker.dict
    dict:delete(key(checker, failed and "ok" or "nok", peer))
    local count, err = dict:incr(key(checker, failed and "nok" or "ok", peer), 1, 0)
    if not count then
        ngx.log(ngx.ERR, "healthcheck: failed to count a result of ", peer.name, ": ", err)
    elseif failed ~= (peer.down or false) and count >= (failed and (checker.fall or 5) or (checker.rise or 2)) then
        ngx.log(ngx.WARN, "healthcheck: peer ", peer.name, " is turned ", failed and "down" or "up",
            " after ", count, failed and " failure(s)" or " success(es)")
        dict:set(key(checker, "d", peer), failed or nil)
        set_down(checker, peer, failed)
    end
end

-- Several light threads take peers from one queue.
local function probe_all(checker, queue)
    while queue[queue.next] do
        local peer, sock = queue[queue.next], ngx.socket.tcp()
        queue.next = queue.next + 1
        sock:settimeout(checker.timeout or 1000)
        local problem = fault(checker, sock, peer)
        sock:close()
        if problem and not peer.down then
            ngx.log(ngx.ERR, "healthcheck: ", problem)
        end
        record(checker, peer, not not problem)
    end
end

local function round(checker)
    local queue = { next = 1 }
    for _, backup in ipairs { false, true } do
        for _, peer in ipairs(peers_of(checker.upstream, backup)) do
            queue[#queue + 1], peer.backup = peer, backup
            -- A reload puts every peer back, and the dictionary outlasts it.
            if not peer.down and checker.dict:get(key(checker, "d", peer)) then
                set_down(checker, peer, true)
            end
        end
    end
    -- One worker probes in each interval. The lock ends just before the next one.
    local won, err = checker.dict:add("l:" .. checker.upstream, true, checker.period - 0.001)
    if not won then
        return err == "exists" or error(err)
    end
    local threads = {}
    for i = 1, math.min(math.max(checker.concurrency or 1, 1), #queue) do
        threads[i] = ngx.thread.spawn(probe_all, checker, queue)
    end
    for _, thread in ipairs(threads) do
        ngx.thread.wait(thread)
    end
end

local function tick(premature, checker)
    if premature then
        return
    end
    local ok, err = pcall(round, checker)
    if not ok then
        ngx.log(ngx.ERR, "healthcheck: failed to run healthcheck cycle: ", err)
    end
    ok, err = ngx.timer.at(checker.period, tick, checker)
    if not ok then
        checked[checker.upstream] = nil
        if err ~= "process exiting" then
            ngx.log(ngx.ERR, "healthcheck: failed to create timer: ", err)
        end
    end
end

local function wrong_option(options)
    if not options.type then
        return '"type" option required'
    elseif options.type ~= "http" and options.type ~= "https" then
        return 'only "http" and "https" type are supported right now'
    elseif not options.http_req then
        return '"http_req" option required'
    elseif not options.shm then
        return '"shm" option required'
    elseif not ngx.shared[options.shm] then
        return 'shm "' .. tostring(options.shm) .. '" not found'
    elseif not options.upstream then
        return "no upstream specified"
    end
    local peers, err = peers_of(options.upstream)
    return not peers and "failed to get primary peers: " .. err
end

function _M.spawn_checker(options)
    local wrong = wrong_option(options)
    if wrong then
        return nil, wrong
    end
    local checker = require "table.clone" (options)
    checker.dict, checker.period = ngx.shared[options.shm], math.max(options.interval or 1000, 2) / 1000
    checker.statuses = options.valid_statuses and {}
    for _, status in ipairs(options.valid_statuses or {}) do
        checker.statuses[status] = true
    end
    local ok, err = ngx.timer.at(0, tick, checker)
    if not ok then
        return nil, "failed to create timer: " .. err
    end
    checked[checker.upstream] = true
    return true
end

function _M.status_page()
    local sections = {}
    for i, name in ipairs(upstream.get_upstreams()) do
        local lines = { "Upstream " .. name .. (checked[name] and "" or " (NO checkers)") }
        for _, backup in ipairs { false, true } do
            lines[#lines + 1] = backup and "    Backup Peers" or "    Primary Peers"
            for _, peer in ipairs(peers_of(name, backup)) do
                lines[#lines + 1] = "        " .. peer.name .. (peer.down and " DOWN" or " UP")
            end
        end
        sections[i] = table.concat(lines, "\n") .. "\n"
    end
    return table.concat(sections, "\n")
end

function _M.prometheus_status_page()
    local lines = {
        "# HELP nginx_upstream_status_info The running status of nginx upstream\n",
        "# TYPE nginx_upstream_status_info gauge\n",
    }
    local function gauges(before, after, actual, states)
        for _, state in ipairs(states) do
            lines[#lines + 1] = ('nginx_upstream_status_info{%s,status="%s"%s} %d\n')
                :format(before, state, after, state == actual and 1 or 0)
        end
    end
    for _, name in ipairs(upstream.get_upstreams()) do
        local label, state = 'name="' .. name .. '"', checked[name] and "DOWN" or "UNKNOWN"
        for _, backup in ipairs(checked[name] and { false, true } or {}) do
            for _, peer in ipairs(peers_of(name, backup)) do
                gauges(label .. ',endpoint="' .. peer.name .. '"', backup and ',role="BACKUP"' or ',role="PRIMARY"',
                    peer.down and "DOWN" or "UP", { "UP", "DOWN" })
                state = peer.down and state or "UP"
            end
        end
        gauges(label, "", state, { "UP", "DOWN", "UNKNOWN" })
    end
    return table.concat(lines)
end

return _M
