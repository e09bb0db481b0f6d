package retry

import (
	"io"
	"io/fs"
	"testing"
	"time"

	"github.com/fetch/fetch/schemes"
)

func TestWhatIsRetriedAndAfterHowLong(t *testing.T) {
	asksFor := func(wait time.Duration) error { return &schemes.TransientError{Err: io.EOF, RetryAfter: wait} }
	for name, c := range map[string]struct {
		err         error
		attempts    int
		least, most time.Duration
		ok          bool
	}{
		"a cut":            {io.ErrUnexpectedEOF, 5, 750 * time.Millisecond, 1250 * time.Millisecond, true},
		"a wait":           {asksFor(MaxRetryAfter), 5, MaxRetryAfter, MaxRetryAfter, true},
		"too long a wait":  {err: asksFor(MaxRetryAfter + 1), attempts: 5},
		"a missing file":   {err: fs.ErrNotExist, attempts: 5},
		"with retries off": {err: io.ErrUnexpectedEOF, attempts: 1},
	} {
		budget := Budget{Policy: Policy{Attempts: c.attempts, Wait: time.Second}}
		wait, ok := budget.Next(c.err)
		if ok != c.ok || wait < c.least || wait > c.most {
			t.Errorf("%s: got %s, %t", name, wait, ok)
		}
	}
}

// A story has an f for each failure, an r for each restart, and a + for each byte that arrives.
func TestHowManyFailuresABudgetBears(t *testing.T) {
	for story, want := range map[string]string{
		"ffff":       "yynn",
		"+ffff":      "yyyn",
		"ff+ffff":    "yyyyyn",
		"+f+f+f+f+f": "yyyyy",
		"++r+f+f":    "yyn",
		"+r++f+f+f":  "yyyy",
		"+r++r+++r":  "yyn",
	} {
		budget := Budget{Policy: Policy{Attempts: 3}}
		var got []byte
		for _, event := range story {
			var ok bool
			switch event {
			case '+':
				budget.Gain(1)
				continue
			case 'r':
				_, ok = budget.Restart(true)
			default:
				_, ok = budget.Next(io.ErrUnexpectedEOF)
			}
			got = append(got, map[bool]byte{true: 'y', false: 'n'}[ok])
		}
		if string(got) != want {
			t.Errorf("%s: got %s; want %s", story, got, want)
		}
	}
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	for failures, want := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 5: 16 * time.Second, 6: maxBackoff, 1000: maxBackoff} {
		got := Policy{Wait: time.Second}.Backoff(failures)
		if got < want*3/4 || got > want*5/4 {
			t.Errorf("after %d: got %s; want about %s", failures, got, want)
		}
	}
}

func TestAFirstPauseMayBeLongerThanTheUsualLimit(t *testing.T) {
	if wait := (Policy{Wait: 2 * time.Minute}).Backoff(3); wait < 90*time.Second || wait > 150*time.Second {
		t.Errorf("the pause is %s", wait)
	}
}
