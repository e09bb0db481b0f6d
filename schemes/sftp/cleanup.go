package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/fetch/fetch/schemes"
)

const (
	// cleanUpPatience bounds the clean-up after an upload, which may need a new login.
	cleanUpPatience = 10 * time.Second
	// cleanUpGrace is how long it may go on once the caller has cancelled.
	cleanUpGrace = 2 * time.Second
)

// traces are the files that an upload or a renaming may have left on the server.
type traces struct {
	// unfinished holds some or all of the new bytes.
	unfinished string
	// aside is the old file, which belongs at home unless its successor has got there.
	aside, home, successor string
	// replaced is the old file, once the new one has its name.
	replaced string
}

// cleanUp undoes the traces, and returns those that remain.
func (p *pool) cleanUp(caller context.Context, req *schemes.Request, t traces) traces {
	if t.isEmpty() {
		return t
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), cleanUpPatience)
	defer cancel()
	stop := context.AfterFunc(caller, func() {
		select {
		case <-time.After(cleanUpGrace):
			cancel()
		case <-ctx.Done():
		}
	})
	defer stop()
	_ = p.run(ctx, req, func(s *session, _ string) error { // t says what failed
		if err := s.checkSuccessor(&t); err != nil {
			return err
		}
		return cmp.Or(
			undo(&t.aside, func(name string) error { return s.client.Rename(name, t.home) }),
			undo(&t.unfinished, s.remove),
			undo(&t.replaced, s.remove),
		)
	})
	return t
}

// checkSuccessor finds out a swap of which only the last reply was lost. To put the
// old file back might then destroy the new one. It fails only if the connection does.
func (s *session) checkSuccessor(t *traces) error {
	if t.aside == "" {
		return nil
	}
	_, successorErr := s.lookUp(t.successor)
	_, homeErr := s.lookUp(t.home)
	switch {
	case homeErr != nil && !isRefusal(homeErr):
		return homeErr
	case homeErr == nil && errors.Is(successorErr, fs.ErrNotExist):
		t.aside, t.replaced = "", t.aside
	}
	return nil
}

// admit adds the traces that remain to err. It warns too, since the error of an
// attempt is not shown if another follows, or after an interruption.
func (p *pool) admit(ctx context.Context, req *schemes.Request, left traces, err error) error {
	if left.isEmpty() {
		return err
	}
	p.env.Logger.WarnContext(ctx, req.URL.Redacted()+": "+left.String())
	if err != nil {
		return fmt.Errorf("%w; %s", err, left)
	}
	return nil
}

// undo forgets a trace once it is gone. It fails only if the connection does.
func undo(name *string, do func(name string) error) error {
	if *name == "" {
		return nil
	}
	err := do(*name)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		*name = ""
	}
	if isRefusal(err) {
		return nil
	}
	return err
}

// remove reports a file as missing only on the word of the removal itself. The
// library goes on to ask STAT, to which a drop box may deny every file.
func (s *session) remove(name string) error {
	err := s.client.Remove(name)
	if _, ofRemoval := errors.AsType[*fs.PathError](err); isRefusal(err) && !ofRemoval {
		return fs.ErrPermission
	}
	return err
}

func (t traces) isEmpty() bool { return t.String() == "" }

func (t traces) String() string {
	var facts []string
	if t.aside != "" {
		facts = append(facts, fmt.Sprintf("the old file may now be named %q", t.aside))
	}
	if t.unfinished != "" {
		facts = append(facts, fmt.Sprintf("the unfinished upload %q could not be removed", t.unfinished))
	}
	if t.replaced != "" {
		facts = append(facts, fmt.Sprintf("the old file, now named %q, could not be removed", t.replaced))
	}
	return strings.Join(facts, ", and ")
}
