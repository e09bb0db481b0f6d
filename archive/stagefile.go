package archive

import (
	"context"
	"os"
	"path"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/provenance"
)

// stagedFile is a member's file from its creation until it is complete. Its methods may run on any goroutine.
type stagedFile struct {
	stage  *stage
	member *member
	name   string
	folder *openFolder
	file   *os.File
	// held is the content, if it was read in advance.
	held []byte
}

func (s *stage) addFile(name string, m *member) error {
	if err := s.claim(name, m); err != nil {
		return err
	}
	return s.writeFile(name, m)
}

// writeFile stages a file under a name that has been claimed. It creates the file and counts its bytes at once,
// so that the archive's order decides about names and limits. It leaves as much as it can of the rest to the backlog.
func (s *stage) writeFile(name string, m *member) error {
	folder, err := s.enterFolder(path.Dir(name))
	if err != nil {
		return err
	}
	file, err := folder.root.OpenFile(path.Base(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL|disk.RegularFileFlag, m.permissions()|fillFile)
	if err != nil {
		return s.creationError(name, err)
	}
	f := &stagedFile{stage: s, member: m, name: name, folder: folder.use(), file: file}
	if err := s.takeContent(f); err != nil {
		f.close()
		return err
	}
	return s.backlog.add(m.size, f.fill)
}

// takeContent reads the content, unless that can be done later. It holds a small file's, and writes a large one's.
func (s *stage) takeContent(f *stagedFile) error {
	m := f.member
	if m.isIndependent {
		return s.src.spend(m.size)
	}
	if isSmall := m.size >= 0 && m.size <= batchBytes; !isSmall {
		return s.src.copy(f.file, m)
	}
	held := s.backlog.hold()
	start := held.Len()
	err := s.src.copy(held, m)
	f.held = held.Bytes()[start:]
	return err
}

// fill does all that takeContent has left.
func (f *stagedFile) fill(ctx context.Context) (err error) {
	defer f.close()
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case f.member.isIndependent:
		buffer := pageMemory.Get().(*[pageSize]byte)
		defer pageMemory.Put(buffer)
		err = f.member.read(ctx, buffer[:], f.write)
	case len(f.held) > 0:
		err = f.write(f.held)
	}
	if err != nil {
		return err
	}
	return f.finish()
}

func (f *stagedFile) close() {
	f.file.Close()
	f.folder.release()
}

func (f *stagedFile) write(content []byte) error {
	_, err := f.file.Write(content)
	return fault.Local(err)
}

// finish closes a file that has its content, and gives it its origin, mode and time.
func (f *stagedFile) finish() (err error) {
	s, m := f.stage, f.member
	if m.modTime.IsZero() {
		m.modTime = time.Now() // the origin must state the time that the file has
	}
	origin := provenance.Origin{Source: s.key, Size: m.size, ModTime: m.modTime}
	hasOrigin := storeOrigin(f.file, origin)
	if s.saving.Mode != 0 {
		err = f.file.Chmod(s.saving.Mode)
	}
	if err == nil && s.saving.Fsync {
		err = f.file.Sync()
	}
	if err == nil {
		err = f.file.Close()
	}
	if err != nil {
		return fault.Local(err)
	}
	if !hasOrigin {
		s.keepForIndex(f.name, origin)
	}
	_ = f.folder.root.SetModTime(path.Base(f.name), m.modTime) // some file systems keep no times
	if s.saving.Mode == 0 && m.permissions()&fillFile != fillFile {
		s.narrow(s.path(f.name), m.permissions())
	}
	return nil
}
