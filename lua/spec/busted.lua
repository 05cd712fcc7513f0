-- For helpers that ask for describe, it and the rest by name.
return require("gateway.test.runner").globals
