-- lua-resty-shell: runs a command without blocking, and collects what it prints.
local pipe = require "ngx.pipe"
local signal = require "resty.signal"

local _M = { version = 0.03 }

local function stop(process)
    process:kill(signal.signum "TERM")
    ngx.sleep(0.001)
    process:kill(signal.signum "KILL")
end

-- Fills output with the pieces of one stream, and its field err with what went wrong.
local function collect(process, read, output, limit)
    local size = 0
    while size <= limit do
        local data, err, partial = read(process, limit - size + 1)
        output[#output + 1] = data or partial
        if not data then
            output.err = err ~= "closed" and err
            return
        end
        size = size + #data
    end
    output.err = "too much data"
end

-- Returns what went wrong, if anything did.
local function feed(process, input)
    if input and input ~= "" then
        local sent, err = process:write(input)
        if not sent then
            return "failed to write to stdin: " .. err
        end
    end
    local closed, err = process:shutdown "stdin"
    return not closed and "failed to shutdown stdin: " .. err
end

function _M.run(command, input, timeout, max_size)
    local process, err = pipe.spawn(command, { buffer_size = 32 * 1024 })
    if not process then
        return nil, nil, nil, "failed to spawn: " .. err
    end
    process:set_timeouts(timeout, timeout, timeout, timeout)
    -- The readers come first, or a filter would stall on its output before it had taken all its input.
    local stdout, stderr, limit = {}, {}, max_size or 128 * 1024
    local out_reader = ngx.thread.spawn(collect, process, process.stdout_read_any, stdout, limit)
    local err_reader = ngx.thread.spawn(collect, process, process.stderr_read_any, stderr, limit)
    local function abandon()
        ngx.thread.kill(out_reader)
        ngx.thread.kill(err_reader)
        stop(process)
    end

    err = feed(process, input)
    if err then
        abandon()
        return nil, nil, nil, err
    end
    local ok, reason, status = process:wait()
    if ok == nil and reason ~= "exited" then
        abandon()
        return nil, table.concat(stdout), table.concat(stderr), "failed to wait for process: " .. reason
    end
    ngx.thread.wait(out_reader)
    ngx.thread.wait(err_reader)
    err = stdout.err and "failed to read stdout: " .. stdout.err
        or stderr.err and "failed to read stderr: " .. stderr.err
    if err then
        return nil, table.concat(stdout), table.concat(stderr), err
    end
    return ok, table.concat(stdout), table.concat(stderr), reason, status
end

return _M
