-- The functions of ffi.C.
local check = require "expect"
local ffi = require "ffi"

ffi.cdef [[
    void *malloc(size_t); void *calloc(size_t, size_t); void *realloc(void *, size_t); void free(void *);
    void *memcpy(void *, const void *, size_t); void *memset(void *, int, size_t);
    int memcmp(const void *, const void *, size_t); char *memchr(const void *, int, size_t);
    size_t strlen(const char *); size_t strnlen(const char *, size_t); char *strdup(const char *); char *strerror(int);
    int strcmp(const char *, const char *); int strncasecmp(const char *, const char *, size_t);
    char *strchr(const char *, int); char *strrchr(const char *, int); char *strstr(const char *, const char *);
    char *strncpy(char *, const char *, size_t);
    long strtol(const char *, char **, int); unsigned long long strtoull(const char *, char **, int);
    int atoi(const char *);
    struct in_addr { uint32_t s_addr; };
    uint16_t htons(uint16_t); uint32_t ntohl(uint32_t);
    int inet_pton(int, const char * restrict, void * restrict); const char *inet_ntop(int, const void *, char *,
    uint32_t);
    int inet_aton(const char *, struct in_addr *); char *inet_ntoa(struct in_addr);
    struct moment { long seconds, fraction; };
    long time(long *); int gettimeofday(struct moment *, void *); int clock_gettime(int, struct moment *);
    int gethostname(char *, size_t); char *getenv(const char *); int access(const char *, int);
    int process_id(void) asm("getpid");
]]

local function expect(want, source)
    check(want,
    "local ffi = require 'ffi' local C, str, INET6 = ffi.C, ffi.string, ffi.os == 'OSX' and 30 or 10 " .. source)
end

expect("aab 0", [[local p = C.malloc(2) C.memset(p, 97, 2) p = ffi.cast("char *", C.realloc(p, 3)) C.memcpy(p + 2, "b",
    1)
    local text = str(p, 3) C.free(p) C.free(nil) return text, ffi.cast("int *", C.calloc(2, 4))[1] ]])
expect("true", "return C.malloc(2ULL ^ 62) == nil")
expect("0 true c true", [[return C.memcmp("ab", "ac", 1), C.memcmp("ab", "ac", 2) < 0, str(C.memchr("abc", 99, 3)),
    C.memchr("abc", 99, 2) == nil]])
expect("2ULL 1ULL 0 true 0", [[return C.strlen("ab\0c"), C.strnlen("ab", 1), C.strcmp("a", "a"), C.strcmp("b",
    "a") > 0, C.strncasecmp("ABx", "aby", 2)]])
expect("/b/c /c b/c true dup", [[local s = "a/b/c"
    return str(C.strchr(s, 47)), str(C.strrchr(s, 47)), str(C.strstr(s, "b/")), C.strstr(s, "x") == nil,
    str(C.strdup("dup"))]])
expect("a\0\0x", [[local b = ffi.new("char[4]", 120) C.strncpy(b, "a", 3) return str(b, 4)]])
expect("-31LL z 8LL 0LL 12", [[local rest = ffi.new("char *[1]")
    return C.strtol(" -0x1Fz", rest, 0), str(rest[0]), C.strtol("010", nil, 0), C.strtol("x", nil, 10),
    C.atoi("12.5")]])
expect("18446744073709551615ULL -9223372036854775808LL 34", [[
    return C.strtoull("18446744073709551615", nil, 10), C.strtol("-99999999999999999999", nil, 10), ffi.errno()]])

expect("13330 2018915346", "return C.htons(0x1234), C.ntohl(0x12345678)")
expect("1 3232235777 0 0 0 -1", [[local a = ffi.new("uint32_t[4]")
    return C.inet_pton(2, "192.168.1.1", a), C.ntohl(a[0]), C.inet_pton(2, "1.2.3", a), C.inet_pton(2, "::1", a),
        C.inet_pton(INET6, "1.2.3.4", a), C.inet_pton(999, "1.2.3.4", a)]])
expect("2001:db8::1 true", [[local a, b = ffi.new("char[16]"), ffi.new("char[46]") C.inet_pton(INET6, "2001:0DB8:0::1",
    a)
    return str(C.inet_ntop(INET6, a, b, 46)), C.inet_ntop(INET6, a, b, 11) == nil]])
expect("127.0.0.1 8.16.1.0 0.0.1.0 no no no", [[local function read(text)
        local a = ffi.new("struct in_addr") return C.inet_aton(text, a) == 1 and str(C.inet_ntoa(a)) or "no" end
    return read "127.1", read "010.0x10.256", read "256", read "1.2.3.256", read "1.2.3.4.5", read "1.2."]])

expect("true true true", [[local a, b = ffi.new("struct moment"), ffi.new("struct moment")
    local before = os.time() C.gettimeofday(a, nil) C.clock_gettime(0, b)
    return a.seconds >= before and a.fraction < 1e6, b.seconds >= a.seconds and b.fraction < 1e9,
    C.time(nil) + 1 >= b.seconds]])
expect("0 true true true true", [[local b = ffi.new("char[256]")
    return C.gethostname(b, 256), #str(b) > 0, C.process_id() > 0, C.getenv("NO_SUCH_NAME") == nil,
    str(C.getenv("PATH")) == os.getenv("PATH")]])
expect("0 -1 No such file or directory", [[return C.access("/", 0), C.access("/no/such/file", 0),
    str(C.strerror(ffi.errno()))]])
