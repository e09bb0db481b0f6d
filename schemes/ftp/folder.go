package ftp

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// withPathFallback runs a command that reads a file. It passes the file's path, which saves round trips. If the
// server refuses that, and has never accepted a path with this verb, it enters the folder and passes the bare
// name.
func (s *session) withPathFallback(verb, path string, command func(name string) error) error {
	quirks := &s.account.quirks
	name, err := s.prepareName(path, quirks.bareNames.Load())
	if err != nil {
		return err
	}
	if _, wasRefused := quirks.refusedForNow.LoadAndDelete(path); wasRefused && hasFolder(name) {
		if bare, err := s.prepareName(path, true); err == nil {
			return command(bare)
		}
	}
	refusal := command(name)
	mayNeedBareName := hasFolder(name) && mayBeCausedByPath(refusal) && !quirks.acceptsPath.Get(verb)
	if !mayNeedBareName {
		return refusal
	}
	if fault.IsTransient(refusal) && !quirks.sizeRefusedForNow.Load() {
		// The file may just be busy, so the bare name waits for the next attempt.
		quirks.refusedForNow.Store(path, true)
		return refusal
	}
	name, err = s.prepareName(path, true)
	if isRefusal(err) {
		return refusal
	} else if err != nil {
		return err
	}
	if err = command(name); err == nil {
		quirks.bareNames.Store(true)
	}
	return err
}

// mayBeCausedByPath reports whether err is a refusal that a different form of the name might avoid. One about the
// connection is not.
func mayBeCausedByPath(err error) bool {
	status, _ := errors.AsType[*schemes.StatusError](err)
	return isPermanentRefusal(err) || isRefusal(err) && isFileBusyCode(status.Code)
}

// isFileBusyCode reports whether a code says that a file is unavailable for now.
func isFileBusyCode(code int) bool { return code == 450 || code == 451 }

// prepareName returns the name by which to ask for a file. With bare, it enters the file's folder and returns the
// last element.
func (s *session) prepareName(file string, bare bool) (name string, err error) {
	if !bare || !hasFolder(file) {
		return file, nil
	}
	folder, name := path.Split(file)
	if err := s.enter(cmp.Or(strings.TrimRight(folder, "/"), "/")); err != nil {
		return "", err
	}
	return bareName(name), nil
}

// hasFolder reports whether a path has a folder in it. A leading "./" does not count.
func hasFolder(path string) bool { return strings.Contains(strings.TrimPrefix(path, "./"), "/") }

// bareName returns the last element of a path as a command's argument. It prefixes "./" where a server would
// misread it, such as a leading "~" for a home folder.
func bareName(name string) string {
	if strings.HasPrefix(name, "~") {
		return "./" + name
	}
	return argument(name)
}

// sibling returns the path of another file in the same folder.
func sibling(file, name string) string {
	folder, _ := path.Split(file)
	return folder + name
}

// enter changes to a folder. If it cannot, the session stays where it was. It may pipeline
// the next commands behind that, so they must be harmless in any folder.
func (s *session) enter(folder string, next ...string) error {
	quirks, steps := &s.account.quirks, stepsTo(folder)
	if len(steps) == 0 {
		return nil
	}
	if quirks.bareFolders.Load() {
		return s.enterStepwise(steps)
	}
	refusal := s.changeFolder(folder, next...)
	canGoStepwise := len(steps) > 1 && !s.leftHome
	acceptsPaths := quirks.acceptsPath.Get("CWD") || quirks.acceptsPath.Get("RETR")
	mayNeedSteps := mayBeCausedByPath(refusal) && !acceptsPaths
	if !canGoStepwise || !mayNeedSteps {
		return refusal
	}
	err := s.enterStepwise(steps)
	if err == nil {
		quirks.bareFolders.Store(true)
	}
	return err
}

// stepsTo returns the arguments that lead to a folder, one CWD at a time.
func stepsTo(folder string) (steps []string) {
	if path.IsAbs(folder) {
		steps = append(steps, "/")
	}
	for i, name := range strings.Split(folder, "/") {
		switch {
		case name == "", name == ".":
		case i == 0:
			steps = append(steps, name)
		default:
			steps = append(steps, bareName(name))
		}
	}
	return steps
}

// enterStepwise sends one CWD for each step. With several steps it must start in the login folder, to which it
// returns if one fails.
func (s *session) enterStepwise(steps []string) error {
	for i, step := range steps {
		if err := s.changeFolder(step); err != nil {
			if i > 0 {
				s.goHome(err)
			}
			return err
		}
	}
	return nil
}

// changeFolder sends one CWD, and pipelines next behind it. Before the first, it asks for the login folder, so
// that the session can return there.
func (s *session) changeFolder(folder string, next ...string) (err error) {
	commands := append([]string{"CWD " + folder}, next...)
	if s.home == "" && !s.leftHome {
		s.control.sendAhead(append([]string{"PWD"}, commands...)...)
		if s.home, err = s.currentFolder(); err != nil {
			return err
		}
	} else if len(next) > 0 || s.control.wayHome != "" {
		s.control.sendAhead(commands...)
	}
	err = s.call(func() error { return s.conn.ChangeDir(folder) })
	if err == nil {
		s.leftHome, s.unusable = true, s.unusable || s.home == ""
	}
	return err
}

// currentFolder asks for the current folder by PWD. It returns "" if the server gives no usable answer.
func (s *session) currentFolder() (string, error) {
	var quoted string
	err := s.call(func() (err error) {
		quoted, err = s.conn.CurrentDir()
		return err
	})
	// A server may or may not double the byte 255 in a reply.
	isAmbiguous := hasControl(quoted) || strings.Contains(quoted, iac+iac)
	if err != nil || isAmbiguous {
		return "", s.control.err
	}
	return strings.ReplaceAll(quoted, `""`, `"`), nil // the library leaves quotes doubled
}

// goHome returns to the login folder. If it cannot, it marks the connection as lost, with the error otherwise.
func (s *session) goHome(otherwise error) {
	if !s.leftHome || s.control.err != nil {
		return
	}
	s.leftHome = false
	if s.home == "" || s.call(func() error { return s.conn.ChangeDir(s.home) }) != nil {
		s.control.err = cmp.Or(s.control.err, otherwise)
	}
}

// startGoingHome is goHome for a session that is between calls. Where it can, it does not wait for the reply, so
// that the next call's first commands share its round trip.
func (s *session) startGoingHome() {
	c := s.control
	if canPipeline := s.account.quirks.pipelines.Load() && s.home != ""; !canPipeline {
		s.goHome(errCannotGoHome)
	} else if s.leftHome && c.err == nil {
		c.sendAhead("CWD " + s.home)
		s.leftHome, c.wayHome = false, "CWD "+s.home
	}
}

// makeFolders makes a folder and its parents, and reports whether it made any. It never makes one named "~".
func (s *session) makeFolders(folder string) (made bool) {
	var end int
	for name := range strings.SplitAfterSeq(folder, "/") {
		end += len(name)
		if mayMake(name) {
			made = s.makeFolder(strings.TrimSuffix(folder[:end], "/")) || made
		}
	}
	return made
}

// enterFolderOf enters a file's folder, and returns the file's bare name. With create, it makes the missing
// folders on the way. If it fails, the session may be in any folder. next is as in [session.enter].
func (s *session) enterFolderOf(file string, create bool, next ...string) (string, error) {
	if !hasFolder(file) {
		return file, nil
	}
	folder, name := path.Split(file)
	err := s.changeFolder(cmp.Or(strings.TrimRight(folder, "/"), "/"), next...)
	if !isRefusal(err) {
		return bareName(name), err
	}
	for _, step := range stepsTo(folder) {
		err = s.changeFolder(step)
		mayCreate := create && mayMake(step)
		if isRefusal(err) && mayCreate {
			s.makeFolder(step) // another upload may have been first
			err = s.changeFolder(step)
		}
		if err != nil {
			break
		}
	}
	return bareName(name), err
}

// mayMake reports whether a folder of that name may be made. "~", the root and names of only dots may not.
func mayMake(name string) bool { return strings.Trim(name, "./") != "" && path.Base(name) != "~" }

// makeFolder sends one MKD, and reports whether it succeeded.
func (s *session) makeFolder(name string) bool {
	return s.call(func() error { return s.conn.MakeDir(name) }) == nil
}

// checkTilde refuses a name that needs a new folder called "~", since the
// obvious way to remove one removes the home folder. It comes before STOR,
// which on some servers makes folders by itself.
func (p *pool) checkTilde(ctx context.Context, req *schemes.Request, name string) error {
	folder := tildeFolder(name)
	if folder == "" {
		return nil
	}
	return p.run(ctx, req, func(s *session) error {
		err := s.enter(folder)
		switch {
		case errors.Is(err, errors.ErrUnsupported):
			return nil
		case isPermanentRefusal(err):
			return errTilde(name)
		}
		return err
	})
}

// tildeFolder returns name up to its last folder called "~", or "" if it has none.
func tildeFolder(name string) string {
	return name[:strings.LastIndex("/"+name, "/~/")+len("~")]
}

func errTilde(name string) error {
	return fault.Invalid(`this would make a folder named "~"; a path starts in the login folder, so write ftp://HOST%s`, name[len(tildeFolder(name)):])
}
