package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// stagedFile is a file that is copied under a temporary name, until what is in its way has been removed.
type stagedFile struct {
	*file
	copier *copier
	// temporary is nil until the copy is there.
	temporary []string
	result    transfer.Result
}

// store copies the file into folder, under a temporary name.
func (s *stagedFile) store(folder []string) {
	c := s.copier
	if err := c.examiner.examine(s.file); err != nil {
		c.report(c.failure(s.file, err))
		return
	}
	if c.dryRun {
		return
	}
	if c.folders.AnyPrivate(parentOf(s.path)) { // it waits outside the folder that is to hide it
		s.info.Mode = filemode.Private
	}
	temporary := append(slices.Clip(folder), tempname.New())
	s.result = c.write(s.file, temporary)
	s.result.Path = c.resultOf(s.file, "").Path
	if s.result.Err == nil {
		s.result.Err = c.target.Flush(c.ctx, temporary)
	}
	if s.result.Err != nil {
		removeTemporary(c.ctx, c.target, temporary, false)
		c.report(s.result)
		return
	}
	s.temporary = temporary
}

// discard removes the temporary copy, if there is one, and fails the file.
func (s *stagedFile) discard() {
	if c := s.copier; s.temporary != nil {
		removeTemporary(c.ctx, c.target, s.temporary, false)
		c.fail(s.url, errNotCleared)
	}
}

// publish gives the file its name. A target that cannot rename is sent the file again.
func (s *stagedFile) publish() {
	var err error
	c := s.copier
	switch {
	case c.dryRun:
		c.update(s.file)
		return
	case hasAbility[schemes.Renamer](c.target):
		if err = c.folders.Provide(parentOf(s.path)); err == nil {
			err = c.target.Rename(c.ctx, s.temporary, s.path)
		}
		if err == nil {
			s.result.Stored, _ = c.target.LookUp(c.ctx, s.path) // without it, the next run compares the bytes
		}
	default:
		s.result = c.write(s.file, nil)
		if err = s.result.Err; err == nil {
			removeTemporary(c.ctx, c.target, s.temporary, false)
		}
	}
	if err != nil {
		c.report(c.failure(s.file, s.errKept(err)))
		return
	}
	c.recordWritten(s.file, s.result)
	c.report(s.result)
}

func (s *stagedFile) errKept(err error) error {
	return fmt.Errorf("%w; its copy is stored as %s", fault.Cause(err), strings.Join(s.temporary, "/"))
}
