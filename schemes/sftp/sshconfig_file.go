package sftp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fetch/fetch/internal/base/fault"
)

// maxIncludeDepth is ssh's own limit.
const maxIncludeDepth = 16

// errHasOrigin marks an error that says where a file is wrong. It leaves out the line's text, which may hold a secret.
var errHasOrigin = errors.New("the error names its file and line")

// scope is what a file inherits from the line that includes it.
type scope struct {
	// folder is where a relative Include starts.
	folder string
	depth  int
	// inactive says that the Include is in a block that does not apply. Its files are read only to learn whether they
	// ask for a second pass.
	inactive bool
}

func (s *settings) readConfig() error {
	if s.query.File == "" {
		return nil
	}
	return s.readFile(s.query.File, scope{folder: filepath.Dir(s.query.File)})
}

// readFile adds the lines of one file that apply to the server.
func (s *settings) readFile(path string, in scope) error {
	content, err := readText(path)
	if err != nil {
		return err
	}
	active := !in.inactive
	for i, text := range strings.Split(content, "\n") {
		l, err := parseLine(text)
		l.origin = fmt.Sprintf("%s line %d", path, i+1)
		switch {
		case err != nil, l.keyword == "":
		case l.is("Host"):
			active = !in.inactive && s.matchHostLine(l.words)
		case l.is("Match"):
			active, err = s.match(l.words, !in.inactive)
		case l.is("Include"):
			err = s.include(l.words, scope{in.folder, in.depth + 1, !active})
		case active:
			s.lines = append(s.lines, l)
		}
		if errors.Is(err, errHasOrigin) {
			return err
		}
		if err != nil {
			return fault.Mark(errHasOrigin, fmt.Errorf("%s: %w", l.origin, err))
		}
	}
	return nil
}

// matchHostLine reports whether a Host line applies. It ignores case, except in a negation: to leave a host out by
// mistake could bypass its proxy.
func (s *settings) matchHostLine(patterns []string) (found bool) {
	name, excluded := cmp.Or(s.host, s.Alias()), false // the alias in the first pass, and the HostName in the second
	for _, pattern := range patterns {
		if strings.EqualFold(pattern, s.Alias()) {
			s.spellings = append(s.spellings, pattern)
		}
		if exception, negated := strings.CutPrefix(pattern, "!"); negated {
			excluded = excluded || matchesWildcard(exception, name)
			continue
		}
		found = found || matchesHost([]string{pattern}, name)
	}
	return found && !excluded
}

// readText returns a file's text, or "" for a folder or a missing file.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	isFolder := err == nil && info.IsDir()
	if isAbsent(err) || isFolder {
		return "", nil
	}
	content, err := os.ReadFile(path)
	return strings.TrimPrefix(string(content), "\ufeff"), err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// include reads the files that an Include line names.
func (s *settings) include(patterns []string, in scope) error {
	if in.depth > maxIncludeDepth {
		return fmt.Errorf("files include each other over %d deep", maxIncludeDepth)
	}
	for _, pattern := range patterns {
		for _, path := range s.glob(pattern, in.folder) {
			if err := s.readFile(path, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// glob returns the files that match a pattern of an Include line. A relative one starts in folder.
func (s *settings) glob(pattern, folder string) []string {
	// An older ssh knows no tokens here, so what is not one stands for itself.
	if expanded, err := s.ExpandPath(pattern); err == nil {
		pattern = expanded
	} else {
		pattern = s.expandHome(pattern)
	}
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(folder, pattern)
	}
	paths, _ := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^")) // a malformed pattern matches nothing
	return slices.DeleteFunc(paths, func(path string) bool { return isHidden(path) && !isHidden(pattern) })
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }
