local ticker, calls = {}, 0

function ticker.count()
    calls = calls + 1
    return calls
end

function ticker.start()
    if ngx.worker.id() ~= 0 then
        return
    end
    ngx.shared.state:incr("starts", 1, 0)
    ngx.timer.every(60, function()
        ngx.shared.state:incr("ticks", 1, 0)
    end)
    ngx.timer.at(0, function()
        ngx.sleep(100)
        ngx.log(ngx.WARN, "woke up")
    end)
end

return ticker
