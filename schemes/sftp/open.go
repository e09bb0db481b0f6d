package sftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/schemes"
)

func (h *handler) Open(ctx context.Context, req *schemes.Request) (resp *schemes.Response, err error) {
	_, err = h.pool.begin(ctx, req, func(s *session, name string) error {
		file, stat, err := s.open(name)
		if err != nil {
			return err
		}
		isPart := req.Joining || req.Offset > 0
		if isPart && s.wasSwapped(name, stat) {
			file.Close()
			return fmt.Errorf("%w while it was being opened", schemes.ErrChanged)
		}
		b := newBody(ctx, s, file, stat, req)
		resp = &schemes.Response{Info: schemes.Info{Name: path.Base(name), Size: -1}, Body: b}
		if stat != nil {
			resp.Info, resp.Steady = describe(stat), stat.Mode().IsRegular()
		}
		if resp.Info.Size == 0 && !b.isEmpty() {
			resp.Info = unmeasured(resp.Info)
		}
		if resp.Info.Size > 0 {
			resp.Offset = req.Offset
		}
		return nil
	})
	return resp, err
}

// open returns no attributes if the server tells none. They are asked for
// first, since a gateway may forget a file once it is opened.
func (s *session) open(name string) (*sftp.File, fs.FileInfo, error) {
	stat, err := s.client.Stat(name)
	if err != nil && !isRefusal(err) {
		return nil, nil, err
	}
	described := stat != nil
	if described && s.isFolder(name, stat) {
		return nil, nil, schemes.ErrIsDir
	}
	file, err := s.client.Open(name)
	if isRefusal(err) && !described && s.isFolder(name, nil) {
		return nil, nil, schemes.ErrIsDir
	}
	if err != nil || described {
		return file, stat, err
	}
	stat, _ = file.Stat() // a lost connection shows at the first read
	if s.isFolder(name, stat) {
		file.Close()
		return nil, nil, schemes.ErrIsDir
	}
	return file, stat, nil
}

// wasSwapped reports that the file just opened may not be the one described. The
// verdict at its end would be too late for a part that continues a stream.
// It goes by the name, since some gateways hang up at FSTAT.
func (s *session) wasSwapped(name string, described fs.FileInfo) bool {
	if described == nil {
		return false
	}
	now, _ := s.client.Stat(name) // a lost connection shows at the first read
	return now != nil && differs(described, now)
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (info schemes.Info, err error) {
	err = h.pool.run(ctx, req, func(s *session, name string) error {
		stat, err := s.client.Stat(name)
		if isRefusal(err) && !errors.Is(err, fs.ErrNotExist) {
			return errors.ErrUnsupported
		}
		if err != nil {
			return err
		}
		if s.isFolder(name, stat) {
			stat = asFolder{stat}
		}
		info = describe(stat)
		if claimsEmpty(stat) && !s.provesEmpty(name) {
			info = unmeasured(info)
		}
		return nil
	})
	return info, err
}

func (s *session) provesEmpty(name string) bool {
	if !s.servesDisk() {
		return false
	}
	ends, _ := s.endsAt(name, 0)
	return ends
}

// endsAt reads around an offset to see whether the file ends just there.
func (s *session) endsAt(name string, size int64) (bool, error) {
	file, err := s.client.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	start := max(size-1, 0)
	n, err := file.ReadAt(make([]byte, 2), start)
	if isEnd(err) {
		return start+int64(n) == size, nil
	}
	return false, err
}

// isEnd reports the server's own word that a file has ended. A lost connection
// may wrap io.EOF too.
func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // as it says
