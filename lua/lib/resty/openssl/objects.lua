-- resty.openssl.objects: the names and numbers of object identifiers.

local native = require "resty.openssl.internal.native"
local clone = require "table.clone"

local _M = {}

-- What scripts have added, by each name, by identifier and by number. OpenSSL's own numbers are lower.
local created, last_nid = {}, 10000

local function find(key)
    return native.object(key) or created[key] and clone(created[key])
end

function _M.create(id, sn, ln)
    if not native.identifier(id) or find(id) or find(sn) or find(ln) then
        return 0
    end
    last_nid = last_nid + 1
    local object = { id = id, nid = last_nid, sn = sn, ln = ln }
    created[id], created[sn], created[ln], created[last_nid] = object, object, object, object
    return last_nid
end

function _M.obj2table(id)
    return find(id) or { id = id, nid = 0, sn = "UNDEF", ln = "undefined" }
end

function _M.nid2table(nid)
    return find(nid) or _M.obj2table("")
end

function _M.txt2nid(text)
    if type(text) ~= "string" then
        return nil, "objects.txt2nid: expect a string at #1"
    end
    local object = find(text)
    if not object then
        return nil, "objects.txt2nid: invalid NID text " .. text
    end
    return object.nid
end

-- Returns the dotted form of a name, a number or any identifier. The original has no such function.
function _M.identifier(key)
    if type(key) ~= "string" and type(key) ~= "number" then
        return nil, "objects.txtnid2nid: expect string or number at #1"
    end
    local object = find(key)
    if object or type(key) == "string" and native.identifier(key) then
        return object and object.id or key
    end
    return nil, "objects.txtnid2nid: invalid NID text " .. key
end

function _M.txtnid2nid(key)
    if type(key) == "number" then
        return key
    elseif type(key) ~= "string" then
        return nil, "objects.txtnid2nid: expect string or number at #1"
    end
    local nid = _M.txt2nid(key)
    if not nid then
        return nil, "objects.txtnid2nid: invalid NID text " .. key
    end
    return nid
end

function _M.find_sigid_algs(nid)
    local algorithm = native.algorithm(native.sequence({ native.identifier(_M.nid2table(nid).id) or "" }))
    if not algorithm or not algorithm.known then
        return 0, "objects.find_sigid_algs: invalid sigid " .. nid
    end
    return _M.obj2table(algorithm.digest).nid
end

return _M
