-- resty.openssl.version: the release of OpenSSL that these modules behave as. Libraries choose their code by it.

local TEXT = "OpenSSL 3.0.0 (compatible; Go crypto)"

local _M = {
    version_num = 0x30000000, version_text = TEXT,
    OPENSSL_3X = true, OPENSSL_30 = true, OPENSSL_111 = false, OPENSSL_111_OR_LATER = true, OPENSSL_11_OR_LATER = true,
    VERSION = 0, CFLAGS = 1, BUILT_ON = 2, PLATFORM = 3, DIR = 4, ENGINES_DIR = 5, VERSION_STRING = 6,
    FULL_VERSION_STRING = 7, MODULES_DIR = 8, CPU_INFO = 9,
}

function _M.version(which)
    if which == _M.VERSION_STRING or which == _M.FULL_VERSION_STRING then
        return "3.0.0"
    end
    return which == _M.VERSION and TEXT or "not available"
end

return _M
