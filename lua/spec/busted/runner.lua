-- A spec that runs itself begins with require("busted.runner")().
return function() end
