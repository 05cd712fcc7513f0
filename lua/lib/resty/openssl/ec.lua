-- resty.openssl.ec: the names of the parameters of an EC key.

return { params = { "group", "public", "private", "x", "y" } }
