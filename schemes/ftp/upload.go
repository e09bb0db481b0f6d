package ftp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/fetch/fetch/schemes"
)

// cleanUpPatience bounds the removal of a failed upload, which goes on after
// the caller has cancelled.
const cleanUpPatience = 2 * time.Second

// Upload stores the file under a temporary name, and renames it.
func (h *handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	t, err := locate(req.URL)
	switch {
	case err != nil:
		return err
	case t.folder:
		return schemes.ErrIsDir
	case t.ascii:
		return fmt.Errorf("%w: uploads are always binary; remove ;type=a", errors.ErrUnsupported)
	}
	place, err := h.findPlace(ctx, &req.Request, t.path)
	if err != nil {
		return err
	}
	var leftover string
	err = h.pool.run(ctx, &req.Request, func(s *session) error {
		if s.account.quirks.noRename.Load() && !place.exists {
			return s.store(place.path, req.Body, !place.linked)
		}
		folder, _ := path.Split(place.path)
		temporary := folder + "fetch-" + rand.Text()[:12] + ".part"
		err := s.storeSuccessor(temporary, req.Body, place)
		if err == nil {
			err = s.replace(temporary, place.path, place.exists)
		}
		if err != nil && s.transferred {
			leftover = temporary
		}
		return err
	})
	if leftover != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpPatience)
		defer cancel()
		_ = h.pool.run(ctx, &req.Request, func(s *session) error { return s.remove(leftover) })
	}
	return err
}

// store makes missing folders only if mayMakeFolders is set. A link's target may
// be spelt for the server's own root, which is not the one that a login sees.
func (s *session) store(name string, source io.Reader, mayMakeFolders bool) error {
	body := &countingReader{Reader: source, session: s}
	stor := func() error { return s.start("STOR "+name, func() error { return s.conn.Stor(name, body) }) }
	err := stor()
	if isRefusal(err) && !body.began && mayMakeFolders && s.makeFolders(path.Dir(name)) {
		err = stor()
	}
	if err != nil {
		return s.explainStore(name, body.began, err)
	}
	// A server cannot tell a cut connection from the end of the file.
	if info, _ := s.describe(target{path: name}); info.Size >= 0 && info.Size != body.count {
		return &schemes.TransientError{Err: fmt.Errorf("the server stored %d of %d bytes", info.Size, body.count)}
	}
	return nil
}

func (s *session) explainStore(name string, began bool, err error) error {
	s.spent = s.spent || began
	switch {
	case began && s.control.evaded():
		return s.control.unconfirmed()
	case began && errors.Is(err, errGarbled):
		return &schemes.TransientError{Err: errors.New("the data connection was cut")}
	case !began && isRefusal(err) && tildeFolder(name) != "" && s.control.last.mentions("no such"):
		return errTilde(name) // pure-ftpd knows "~" in CWD alone
	}
	return err
}

// makeFolders reports whether it made any. It never makes one named "~".
func (s *session) makeFolders(folder string) (made bool) {
	var end int
	for name := range strings.SplitAfterSeq(folder, "/") {
		end += len(name)
		if strings.Trim(name, "./") != "" && strings.TrimSuffix(name, "/") != "~" {
			made = s.call(func() error { return s.conn.MakeDir(strings.TrimSuffix(folder[:end], "/")) }) == nil || made
		}
	}
	return made
}

func (s *session) replace(temporary, name string, exists bool) error {
	err := s.rename(temporary, name)
	switch refusedSource := strings.HasPrefix(s.control.command, "RNFR"); {
	case !isRefusal(err):
	case refusedSource && !exists:
		// Drop boxes allow no renaming. With no file to lose, the next attempt does without.
		s.account.quirks.noRename.Store(true)
		return &schemes.TransientError{Err: err}
	case !refusedSource && exists && s.rename(name, temporary+".old") == nil:
		// IIS will not rename onto an existing file.
		if err = s.rename(temporary, name); err != nil {
			return errors.Join(err, s.rename(temporary+".old", name))
		}
		_ = s.remove(temporary + ".old") // the upload itself has succeeded
	}
	return err
}

func (s *session) rename(from, to string) error {
	return s.call(func() error { return s.conn.Rename(from, to) })
}

func (s *session) remove(name string) error {
	return s.call(func() error { return s.conn.Delete(name) })
}

// countingReader also notes that the server has accepted the transfer.
type countingReader struct {
	io.Reader
	session *session
	began   bool
	count   int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	r.began, r.session.transferred = true, true
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	return n, err
}
