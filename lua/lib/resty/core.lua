-- In OpenResty this module replaces much of the ngx API with FFI versions.
-- Here the whole API is built in, so there is nothing to load.
return { version = "0.1.25" }
