-- resty.openssl.bn: integers of any size. The ctx is the number in hexadecimal.

local native = require "resty.openssl.internal.native"

local _M, wrap, meta = require("resty.openssl.internal.class").new()

local MPI, BINARY, HEX = 0, 2, 16
local WORD_MAX = 2 ^ 64

local function parse(value, base)
    if type(value) == "number" then
        if value ~= value or math.abs(value) == math.huge then
            return nil, "not a number"
        end
        return native.number(("%.0f"):format((math.modf(value))), 10, HEX)
    elseif type(value) == "string" then
        return native.number(value, base or 10, HEX)
    elseif value then
        return nil, "set_bn: expect nil, a number or a string at #1"
    end
    return "0"
end

function _M.new(value, base)
    local ctx, err = parse(value, base)
    if not ctx then
        return nil, "bn.new: " .. err
    end
    return wrap(ctx), nil
end

function _M.dup(ctx)
    if type(ctx) ~= "string" then
        return nil, "bn.dup: expect a bn ctx at #1"
    end
    return _M.new(ctx, HEX)
end

function _M:set(value, base)
    local ctx, err = parse(value or true, base)
    if not ctx then
        return nil, "bn:set: " .. err
    end
    self.ctx = ctx
    return self
end

for form, base in pairs({ binary = BINARY, mpi = MPI, hex = HEX, dec = 10 }) do
    _M["from_" .. form] = function(text)
        if type(text) ~= "string" then
            return nil, "bn.from_" .. form .. ": expect a string at #1"
        end
        local ctx, err = parse(text, base)
        if not ctx then
            return nil, "bn.from_" .. form .. ": " .. err
        end
        return wrap(ctx), nil
    end
end

function _M:to_binary(length)
    if length and type(length) ~= "number" then
        return nil, "bn:to_binary: expect a number at #1"
    end
    local bytes = native.number(self.ctx, HEX, BINARY)
    length = length or #bytes
    if length == 0 or length < #bytes then
        return nil, "bn:to_binary failed"
    end
    return ("\0"):rep(length - #bytes) .. bytes
end

function _M:to_mpi()
    return native.number(self.ctx, HEX, MPI)
end

function _M:to_hex()
    return self.ctx
end

function _M:to_dec()
    return native.number(self.ctx, HEX, 10)
end

-- As in OpenSSL, the sign is lost, and a number too large for 64 bits gives the largest that is not.
function _M:to_number()
    return math.min(math.abs(tonumber(self:to_dec())), WORD_MAX)
end

_M.tonumber, meta.__tostring = _M.to_number, _M.to_dec

function _M.generate_prime(bits, safe)
    local ctx, err = native.prime(bits, not not safe)
    if not ctx then
        return nil, "bn.generate_prime: " .. err
    end
    return wrap(ctx), nil
end

local function operand(verb, value)
    if _M.istype(value) then
        return value.ctx
    elseif type(value) ~= "number" then
        error("cannot " .. verb .. " a " .. type(value) .. " to bignum")
    end
    return assert(parse(value))
end

local VERBS = {
    add = "add", sub = "substract", mul = "multiply", div = "divide", mod = "mod", exp = "power",
    gcd = "extract greatest common divisor", lshift = "lshift", rshift = "rshift",
}

for op, verb in pairs(VERBS) do
    _M[op] = function(a, b)
        return wrap(assert(native.compute(op, operand(verb, a), operand(verb, b))))
    end
end

for _, op in ipairs({ "add", "sub", "mul", "exp" }) do
    _M["mod_" .. op] = function(a, b, modulus)
        return wrap(assert(native.compute(op, operand(op, a), operand(op, b), operand(op, modulus))))
    end
end

function _M.sqr(a)
    return _M.mul(a, a)
end

function _M.mod_sqr(a, modulus)
    return _M.mod_mul(a, a, modulus)
end

_M.pow, _M.idiv = _M.exp, _M.div
meta.__add, meta.__sub, meta.__mul, meta.__div, meta.__mod = _M.add, _M.sub, _M.mul, _M.div, _M.mod

local function compare(a, b)
    return tonumber((native.compute("cmp", operand("compare", a), operand("compare", b))))
end

function meta.__unm(a) return _M.sub(0, a) end
function meta.__eq(a, b) return a.ctx == b.ctx end
function meta.__lt(a, b) return compare(a, b) < 0 end
function meta.__le(a, b) return compare(a, b) <= 0 end

function _M:is_word(n) return compare(self, n) == 0 end
function _M:is_zero() return self:is_word(0) end
function _M:is_one() return self:is_word(1) end
function _M:is_odd() return tonumber(self.ctx:sub(-1), HEX) % 2 == 1 end
function _M:is_prime() return native.is_prime(self.ctx) end

return _M
