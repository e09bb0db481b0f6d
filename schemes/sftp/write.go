package sftp

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/wire/replace"
)

const (
	// What to ask of a server when opening a file: a new one, or any.
	anyFile = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	newFile = anyFile | os.O_EXCL
)

// create makes a new file, and any folders that it needs. Some gateways refuse O_EXCL, so it
// tries without, but not if the refusal could mean "it exists" and the name is not unique.
func (s *session) create(name string, mode fs.FileMode, unique bool) (*sftp.File, error) {
	file, err := s.openFile(name, newFile, mode)
	if errors.Is(err, fs.ErrNotExist) && s.worksInOrder() {
		file, err = s.createWithFolder(name, mode)
	}
	if errors.Is(err, fs.ErrNotExist) {
		refusal := s.makeFolder(beside(name, ""), 0)
		file, err = s.openFile(name, newFile, mode)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, cmp.Or(refusal, err)
		}
	}
	isSafeToRetry := isRefusal(err) && unique
	if isUnsupported(err) || isSafeToRetry {
		return s.openFile(name, anyFile, mode)
	}
	return file, err
}

// createWithFolder makes a file and the folder that it is in, in one round trip.
func (s *session) createWithFolder(name string, mode fs.FileMode) (file *sftp.File, err error) {
	err = s.overlap(func() error {
		_ = s.client.Mkdir(beside(name, "")) // another upload may have made it
		return nil
	}, func() (err error) {
		file, err = s.openFile(name, newFile, mode)
		return err
	})
	return file, err
}

// openFile opens name with a creation mode.
func (s *session) openFile(name string, flags int, mode fs.FileMode) (file *sftp.File, err error) {
	err = s.requests.withMode(mode, func() (err error) {
		file, err = s.client.OpenFile(name, flags)
		return err
	})
	return file, err
}

// makeFolder makes a folder and its parents. Unlike the library's MkdirAll, it needs no STAT or type bits.
func (s *session) makeFolder(name string, mode fs.FileMode) error {
	name = strings.TrimRight(name, "/")
	mkdir := func() error { return s.client.Mkdir(name) }
	err := s.requests.withMode(mode, mkdir)
	parent, _ := path.Split(name)
	if errors.Is(err, fs.ErrNotExist) && strings.Trim(parent, "/") != "" {
		refusal := s.makeFolder(parent, 0) // another upload may have made it meanwhile
		err = s.requests.withMode(mode, mkdir)
		if errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(refusal, err)
		}
	}
	return err
}

// store writes the rest of the body to file, closes it, and checks its size. old is the file that it will replace, or nil.
func (u *upload) store(file *sftp.File, old fs.FileInfo) error {
	size, err := u.fill(file, old)
	if err != nil {
		file.Close()
		return err
	}
	stored, err := u.finish(file)
	if stored == nil || err != nil {
		return err
	}
	if old == nil {
		u.correctMode(file.Name(), stored, u.sourceMode())
	}
	return u.verifySize(file.Name(), stored, size)
}

// finish closes a file whose writes have been acknowledged, gives it its time, and describes it if the server will.
func (u *upload) finish(file *sftp.File) (stored fs.FileInfo, err error) {
	run := u.overlap
	if !u.usedTemp { // with its time, a file whose closing failed could pass for whole
		run = inTurn
	}
	err = run(file.Close, func() error {
		if modTime := u.request.ModTime; !modTime.IsZero() {
			_ = u.setModTime(file.Name(), modTime) // not every server lets it be set
		}
		return nil
	}, func() error {
		stored, _ = u.client.Stat(file.Name())
		return nil
	})
	return stored, err
}

// fill writes the body, and keeps the file private meanwhile if it has to be.
func (u *upload) fill(file *sftp.File, old fs.FileInfo) (size int64, err error) {
	if u.request.IsMove && hasMode(old) {
		old = withMode{old, filemode.OfMoved(old.Mode(), u.request.Source.Mode)}
	}
	if old == nil {
		u.makeCopyPrivate(file)
	} else if err := u.makeReplacementPrivate(file, old); err != nil {
		return 0, err
	}
	if u.copyInto != nil {
		size, err = u.request.Size, u.copyInto(file)
	} else {
		size, err = u.write(file)
	}
	if err == nil {
		u.inherit(file, old)
	}
	return size, err
}

// verifySize checks that the server holds as much as it acknowledged. Servers
// misreport sizes, so if the size differs, it reads the end of the file before it fails.
func (u *upload) verifySize(name string, stored fs.FileInfo, size int64) error {
	if stored.Size() == size {
		if report := u.request.Stored; report != nil {
			report(describe(stored))
		}
		return nil
	}
	whole, err := u.endsAt(name, size)
	isUncheckable := isRefusal(err) && hasZeroSize(stored)
	if whole || isUncheckable {
		return nil
	}
	return replace.WrongSize(stored.Size(), size)
}

// write copies the rest of the body to file, with many writes in flight, and returns where they end. The library's
// ReadFrom would size them as it does reads, and take a source's io.ErrUnexpectedEOF for its end.
func (u *upload) write(file *sftp.File) (size int64, err error) {
	size = u.offset
	results := make([]chan error, 0, maxWrites)
	pace := writePace{start: time.Now(), earlier: u.conn.writeRate.Load()}
	var readErr error
	for readErr == nil && err == nil {
		length, window := pace.next()
		window = min(window, int(u.window()/length)+1)
		if left := u.request.Size - size; left >= 0 {
			length = min(length, max(left, 1)) // the last read finds the end
		}
		buffer := make([]byte, length)
		var n int
		n, readErr = u.request.Body.Read(buffer)
		if n > 0 {
			results = append(results, u.startWrite(file, buffer[:n], size, &pace))
			size += int64(n)
		}
		for err == nil && shouldCollect(results, window) {
			err, results = <-results[0], results[1:]
		}
	}
	for _, result := range results {
		writeErr := <-result
		err = cmp.Or(err, writeErr)
	}
	u.conn.writeRate.Store(pace.perSecond())
	if isEnd(readErr) {
		return size, err
	}
	return size, cmp.Or(err, readErr)
}

// shouldCollect reports that the oldest write has ended, or must be waited for because the window is full.
func shouldCollect(results []chan error, window int) bool {
	if len(results) == 0 {
		return false
	}
	return len(results) >= window || len(results[0]) > 0
}

func (s *session) startWrite(file *sftp.File, data []byte, offset int64, pace *writePace) chan error {
	result := make(chan error, 1)
	s.requests.startInOrder(func() {
		n, err := file.WriteAt(data, offset)
		pace.acknowledged.Add(int64(n))
		result <- err
	})
	return result
}

const (
	// minWrite is the shortest write, however slow the link.
	minWrite = 4 << 10
	// maxSmallWrites and maxWrites bound the writes in flight. Few are small, so that larger ones can soon take over.
	maxSmallWrites, maxWrites = 8, 64
)

// writePace chooses the length of an upload's writes. They stay small on a slow link, since their acknowledgements
// are the only sign that the upload is moving.
type writePace struct {
	start        time.Time
	acknowledged atomic.Int64
	// earlier is the speed of the connection's last upload. It is used until this one has an acknowledgement.
	earlier int64
}

// perSecond returns the upload's speed so far, in bytes a second.
func (p *writePace) perSecond() int64 {
	acknowledged := p.acknowledged.Load()
	if acknowledged == 0 {
		return p.earlier
	}
	return 1000 * acknowledged / (time.Since(p.start).Milliseconds() + 1)
}

// next returns the length of a write, which should take no more than a second,
// and how many writes may be in flight.
func (p *writePace) next() (length int64, window int) {
	perSecond := p.perSecond()
	if perSecond >= safeSize {
		return safeSize, maxWrites
	}
	return max(perSecond, minWrite), maxSmallWrites
}
