package process

import "testing"

func TestStatusIsPublicOnlyWhenAsked(t *testing.T) {
	for text, want := range map[string]bool{"8070": false, "8070 public": true, "[::]:8070  public": true, "unix:/a b": false} {
		t.Setenv(statusVariable, text)
		var s Settings
		if err := s.readEnvironment(); err != nil || s.Status == nil || s.StatusPublic != want {
			t.Errorf("%q: public is %v, %v", text, s.StatusPublic, err)
		}
	}
	for _, args := range [][]string{{"8070", "private"}, {"off", "public"}} {
		if new(Settings).setStatus(args) == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}
