-- lua-resty-redis's interface. The client is written in Go, on cosockets.
return require "resty.redis.native"
