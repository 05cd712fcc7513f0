-- resty.openssl.rsa: the names of the parameters of an RSA key.

return { params = { "n", "e", "d", "p", "q", "dmp1", "dmq1", "iqmp" } }
