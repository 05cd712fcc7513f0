package lua

import "gateway/internal/httpcore"

func balancerDirectives() []httpcore.Directive { return nil }
