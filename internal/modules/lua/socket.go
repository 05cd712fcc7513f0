package lua

import "gateway/internal/httpcore"

func socketDirectives() []httpcore.Directive { return nil }
