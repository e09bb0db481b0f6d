package sftp

import (
	"context"
	"errors"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
)

const (
	// minCopied is the size below which a file is read and written in fewer round trips than a copy takes.
	minCopied = 32 << 10
	// copyPiece is how much one request copies. The server is silent meanwhile, and cannot be stopped.
	copyPiece = 16 << 20
)

var (
	errCannotCopy    = &schemes.StatusError{Kind: errors.ErrUnsupported, Message: "the server does not offer to copy files"}
	errTooSmall      = fault.New(errors.ErrUnsupported, "so small a file is as quickly sent")
	errCopyInPlace   = fault.New(errors.ErrUnsupported, "the server allows no temporary name for a copy")
	errSourceChanged = fault.New(schemes.ErrChanged, "the server's file is not the version that was to be copied")
)

// Copy is an upload whose temporary file the server fills from the source. It opens more files after that
// one, so it starts again if the server has no room for them. Fewer calls share the connection each time.
func (h *handler) Copy(ctx context.Context, req *schemes.CopyRequest) (schemes.Info, error) {
	for {
		if stored, err := h.copyOnce(ctx, req); !errors.Is(err, errNoHandle) {
			return stored, err
		}
	}
}

func (h *handler) copyOnce(ctx context.Context, req *schemes.CopyRequest) (schemes.Info, error) {
	from, err := remotePath(req.From)
	if err != nil {
		return schemes.Info{}, err
	}
	stored, asUpload := schemes.Info{Size: -1}, req.UploadRequest
	asUpload.Stored = func(info schemes.Info) { stored, stored.Name = info, "" }
	u := &upload{ctx: ctx, request: &asUpload}
	u.copyInto = func(file *sftp.File) error { return u.copyFile(req, from, file.Name()) }
	err = h.attempt(ctx, &req.Request, req.Size, func(a *replace.Attempt, s *session, name string) error {
		if err := s.checkCanCopy(req.Size); err != nil {
			return err
		}
		u.use(s)
		a.Storing = &asUpload
		err := a.Upload(copyWriter{u}, &h.uploads, name, req.IfAbsent)
		if err == nil {
			s.conn.renames.Store(true)
		}
		return err
	})
	return stored, err
}

// copyWriter has the steps of an upload, but neither continues a temporary file nor writes in place.
type copyWriter struct{ replace.Writer }

func (copyWriter) WriteInPlace(bool) (replace.Opened, error) {
	return replace.NotOpened, errCopyInPlace
}

// checkCanCopy fails if a file of that size is to be streamed.
func (s *session) checkCanCopy(size int64) error {
	switch offered, _ := s.client.HasExtension(copyExtension); {
	case offered != "1":
		return errCannotCopy
	case size < minCopied:
		return errTooSmall
	}
	return nil
}

// copyFile fills the empty file at to, and fails unless the source was the wanted version before and after.
func (s *session) copyFile(req *schemes.CopyRequest, from, to string) (err error) {
	copies := copier{s.call.NewStartedPipe()}
	closeFile := func(file handle) {
		if closeErr := copies.close(file); isLost(closeErr) || err == nil {
			err = closeErr
		}
	}
	source, err := copies.open(from, forReading)
	if err != nil {
		return err
	}
	defer closeFile(source)
	if err := s.checkSource(req, from); err != nil {
		return err
	}
	target, err := copies.open(to, forWriting)
	if err != nil {
		return err
	}
	defer closeFile(target)
	for done := int64(0); done < req.Size; {
		length := min(copyPiece, req.Size-done)
		if err := copies.copyRange(source, target, done, length); err != nil {
			return err
		}
		done += length
		req.Alive()
		req.Progress(done)
	}
	return s.checkSource(req, from)
}

func (s *session) checkSource(req *schemes.CopyRequest, name string) error {
	stat, err := s.client.Stat(name)
	if err != nil {
		return err
	}
	if now := describe(stat); now.Size != req.Size || version.Changed(req.Source, now) {
		return errSourceChanged
	}
	return nil
}
