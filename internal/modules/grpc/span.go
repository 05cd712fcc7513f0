package grpc

// Reparent implements upstream.Reparenter.
func (s *stream) Reparent(old, next string) {
	for i := range s.head {
		if s.head[i].Value == old {
			s.head[i].Value = next
		}
	}
}
