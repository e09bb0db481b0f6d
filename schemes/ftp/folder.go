package ftp

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// reach runs a command that reads a file, by its path or by its bare name within
// its folder. Paths save round trips, so the folder is entered only once a server
// has refused a path, and has never taken one with that verb.
func (s *session) reach(verb, path string, command func(name string) error) error {
	quirks := &s.account.quirks
	name, err := s.approach(path, quirks.bareNames.Load())
	if err != nil {
		return err
	}
	if hasFolder(name) && quirks.putOff.has(path) {
		quirks.putOff.remove(path)
		if bare, err := s.approach(path, true); err == nil {
			return command(bare)
		}
	}
	refusal := command(name)
	if !hasFolder(name) || !mayBeAboutPath(refusal) || quirks.tookPath.has(verb) {
		return refusal
	}
	if fault.IsTransient(refusal) && !quirks.putsOffSize.Load() {
		// The file may just be busy, so the bare name waits for the next attempt.
		quirks.putOff.add(path)
		return refusal
	}
	name, err = s.approach(path, true)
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

// mayBeAboutPath leaves out the replies that are about a connection.
func mayBeAboutPath(err error) bool {
	status, _ := errors.AsType[*schemes.StatusError](err)
	return isFirmRefusal(err) || isRefusal(err) && putsOffFile(status.Code)
}

func putsOffFile(code int) bool { return code == 450 || code == 451 }

// approach returns the name by which to ask for a file. For a bare one it enters the folder.
func (s *session) approach(file string, bare bool) (name string, err error) {
	if !bare || !hasFolder(file) {
		return file, nil
	}
	folder, name := path.Split(file)
	if err := s.enter(cmp.Or(strings.TrimRight(folder, "/"), "/")); err != nil {
		return "", err
	}
	return bareName(name), nil
}

// hasFolder does not count the "./" that guards a name.
func hasFolder(path string) bool { return strings.Contains(strings.TrimPrefix(path, "./"), "/") }

// bareName guards a name from within a path, where "~" is no home folder.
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

// enter changes to a folder. If it cannot, the session stays where it was.
func (s *session) enter(folder string) error {
	quirks, steps := &s.account.quirks, stepsTo(folder)
	if len(steps) == 0 {
		return nil
	}
	if quirks.bareFolders.Load() {
		return s.walk(steps)
	}
	refusal := s.changeFolder(folder)
	if len(steps) == 1 || s.away || !mayBeAboutPath(refusal) || quirks.tookPath.has("CWD") || quirks.tookPath.has("RETR") {
		return refusal
	}
	err := s.walk(steps)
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

// walk takes several steps only from the login folder, and returns there if one fails.
func (s *session) walk(steps []string) error {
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

func (s *session) changeFolder(folder string) (err error) {
	if s.home == "" && !s.away {
		s.control.sendAhead("PWD", "CWD "+folder)
		if s.home, err = s.currentFolder(); err != nil {
			return err
		}
	}
	err = s.call(func() error { return s.conn.ChangeDir(folder) })
	if err == nil {
		s.away, s.spent = true, s.spent || s.home == ""
	}
	return err
}

// currentFolder returns "" if the server will not say.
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

// goHome returns to the login folder, or else ends the session with that error.
func (s *session) goHome(otherwise error) {
	if !s.away || s.control.err != nil {
		return
	}
	s.away = false
	if s.home == "" || s.call(func() error { return s.conn.ChangeDir(s.home) }) != nil {
		s.control.err = cmp.Or(s.control.err, otherwise)
	}
}

// makeFolders reports whether it made any. It never makes one named "~".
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

// enterFolderOf returns a file's bare name. With create, it makes the missing
// folders on the way. If it fails, the session may be anywhere.
func (s *session) enterFolderOf(file string, create bool) (string, error) {
	if !hasFolder(file) {
		return file, nil
	}
	folder, name := path.Split(file)
	err := s.changeFolder(cmp.Or(strings.TrimRight(folder, "/"), "/"))
	if !isRefusal(err) {
		return bareName(name), err
	}
	for _, step := range stepsTo(folder) {
		err = s.changeFolder(step)
		if isRefusal(err) && create && mayMake(step) {
			s.makeFolder(step) // another upload may have been first
			err = s.changeFolder(step)
		}
		if err != nil {
			break
		}
	}
	return bareName(name), err
}

func mayMake(name string) bool { return strings.Trim(name, "./") != "" && path.Base(name) != "~" }

func (s *session) makeFolder(name string) bool {
	return s.call(func() error { return s.conn.MakeDir(name) }) == nil
}
