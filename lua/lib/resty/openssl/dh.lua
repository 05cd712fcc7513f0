-- resty.openssl.dh: the names of the parameters of a DH key.

return { params = { "public", "private", "p", "g" } }
