local check = require "check"
local is, fails = check.is, check.fails
local function hex(s) return (s:gsub(".", function(c) return ("%02x"):format(c:byte()) end)) end

local marks = " !\"#$%&'()*+,/:;<=>?@[\\]^`{|}~\127\255"
is("%20!%22%23%24%25%26'()*%2B%2C%2F%3A%3B%3C%3D%3E%3F%40%5B%5C%5D%5E%60%7B%7C%7D~%7F%FF", ngx.escape_uri(marks))
is("%20!\"%23$%25&'()*+,/:;<=>%3F@[\\]^`{|}~%7F%FF", ngx.escape_uri(marks, 0))
is(" 12 a b%zzA%4", ngx.escape_uri(nil), ngx.escape_uri(12), ngx.unescape_uri("a+b%zz%41%4"))
fails('"type" 9 out of range', ngx.escape_uri, "a", 9)

is("a%20b=1&a%20b=x%26&a%20b", ngx.encode_args { ["a b"] = { 1, "x&", false, true }, c = false })
fails("attempt to use function as query arg value", ngx.encode_args, { a = print })
fails("attempt to use a non-string key", ngx.encode_args, { 1 })
local args, cut = ngx.decode_args("a=1&a&a=b%3D=+&=x&&c=")
is("1 true b==  nil  nil", args.a[1], args.a[2], args.a[3], args[""], args.c, cut)
args, cut = ngx.decode_args("a=1&b=2&c=3", 2)
is("2 nil truncated", args.b, args.c, cut)
is("truncated", select(2, ngx.decode_args("a&", 1)))

is("900150983cd24fb0d6963f7d28e17f72 d41d8cd98f00b204e9800998ecf8427e", ngx.md5("abc"), hex(ngx.md5_bin(nil)))
is("a9993e364706816aba3e25717850c26c9cd0d89d", hex(ngx.sha1_bin("abc")))
is("effcdf6ae5eb2fa2d27416d5f184df9c259a7c79", hex(ngx.hmac_sha1("Jefe", "what do ya want for nothing?")))
is("3421780262 3421780262", ngx.crc32_short(123456789), ngx.crc32_long("123456789"))
is([['it\'s\n\0']], ngx.quote_sql_str("it's\n\0"))

is("YQ== YQ a a nil nil", ngx.encode_base64("a"), ngx.encode_base64("a", true), ngx.decode_base64("YQ"),
    ngx.decode_base64("YQ==junk"), ngx.decode_base64("Y"), ngx.decode_base64("YWJj\n"))
fails("string argument only", ngx.decode_base64, 1)
local base64 = require "ngx.base64"
is("_-8 \255\239", base64.encode_base64url("\255\239"), base64.decode_base64url("_-8"))
is("nil invalid input", base64.decode_base64url("/+8"))

is("Thu, 18 Nov 2010 11:27:35 GMT Thu, 18-Nov-10 11:27:35 GMT", ngx.http_time(1290079655), ngx.cookie_time(1290079655))
is("1290079655 nil", ngx.parse_http_time("Thu, 18 Nov 2010 11:27:35 GMT"), ngx.parse_http_time("soon"))
is("true", ngx.time() <= ngx.now() and ngx.now() < os.time() + 1.001)
is("0000-00-00 0000-00-00 00:00:00", ngx.today():gsub("%d", "0"), (ngx.utctime():gsub("%d", "0")))
is("a%20b", ndk.set_var.set_escape_uri("a b"))
is("abcd", ngx.decode_base64mime("YWJj\r\nZA==")) -- luacheck: ignore 143
