package lua

import "gateway/internal/httpcore"

func phaseDirectives() []httpcore.Directive { return nil }

func attachPhases(*httpcore.Loader, *httpcore.Scope) error { return nil }
