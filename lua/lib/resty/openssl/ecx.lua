-- resty.openssl.ecx: the names of the parameters of an Edwards or Montgomery key.

return { params = { "public", "private" } }
