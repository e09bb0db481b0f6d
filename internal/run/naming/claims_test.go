package naming

import "testing"

func TestSpellingsOfOneNameCollideOnlyWhereTheDiskFoldsThem(t *testing.T) {
	for folds, want := range map[bool]Answer{true: Contested, false: Granted} {
		for first, second := range map[string]string{"d/xt_DSCP.h": "d/xt_dscp.h", "A/x": "a/x", "caf\u00e9": "cafe\u0301"} {
			claims := NewClaims(func(string) bool { return folds })
			if got := [...]Answer{claims.Take(first, "1"), claims.Take(second, "2"), claims.Take(second, "3"), claims.Take(first, "1")}; got != [...]Answer{Granted, want, Contested, Repeated} {
				t.Errorf("%s, folding %t: got %v", first, folds, got)
			}
		}
	}
}
