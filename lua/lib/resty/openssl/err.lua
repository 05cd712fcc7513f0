-- resty.openssl.err. There is no queue of errors: each function returns its own reason.

local _M = {}

function _M.format_error(where, code)
    return code and ("%s: code: %d"):format(where, code) or ("%s failed"):format(where)
end

_M.format_all_error = _M.format_error

return _M
