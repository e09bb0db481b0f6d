package sftp

import (
	"cmp"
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
	n := need{role: reader}
	if req.Joining { // a segment is asked for to get another connection's speed
		n.size = largeFile
	}
	_, err = h.pool.begin(ctx, req, n, func(s *session, name string) error {
		file, stat, kind, err := s.open(name)
		if err != nil {
			return err
		}
		isPart := req.Joining || req.Offset > 0
		if isPart && s.wasSwapped(name, stat) {
			file.Close()
			return fmt.Errorf("%w while it was being opened", schemes.ErrChanged)
		}
		b := newBody(ctx, s, file, stat, req)
		b.mayBeFolder = kind == unclear
		// Without STAT, the client describes a file by opening one byte of it. A read
		// could then use up a file that a gateway hands out only once.
		mayRead := req.Length != 1 || s.servesDisk()
		resp = &schemes.Response{Info: schemes.Info{Name: path.Base(name), Size: -1}, Body: b}
		if stat != nil {
			resp.Info, resp.Steady = describe(stat), stat.Mode().IsRegular()
			hasNoPermissions := hasType(stat) && stat.Mode() == 0
			if hasNoPermissions && s.servesDisk() {
				resp.Info.Mode = 0o400 // no permissions at all would be taken for unknown ones
			}
		}
		isUnprovenEmpty := resp.Info.Size == 0 && (!mayRead || !isEnd(b.peek()))
		if isUnprovenEmpty {
			resp.Info = withUnknownSize(resp.Info)
		}
		if resp.Info.Size > 0 {
			resp.Offset = req.Offset
		}
		return nil
	})
	return resp, err
}

// open opens a file for reading, and returns its attributes, or nil if the server gives none. It asks for them
// first, since a gateway may forget a file once it is opened.
func (s *session) open(name string) (file *sftp.File, stat fs.FileInfo, k kind, err error) {
	err = s.overlap(func() (err error) {
		stat, k, err = s.describeSource(name)
		return err
	}, func() (err error) {
		file, err = s.client.Open(name)
		return err
	})
	described := stat != nil
	if err == nil && !described {
		stat, _ = file.Stat() // a lost connection shows at the first read
	}
	if !described && !isLost(err) {
		k = s.kindOf(name, stat)
	}
	if isFolder := k == aFolder || k == unclear && deniesFile(err); isFolder {
		err = schemes.ErrIsDir
	}
	if err != nil && file != nil {
		file.Close()
	}
	return file, stat, k, err
}

// describeSource returns the attributes and the kind of what is about to be read. It fails for a folder.
func (s *session) describeSource(name string) (stat fs.FileInfo, k kind, err error) {
	if stat, err = s.client.Stat(name); isLost(err) {
		return nil, k, err
	}
	if stat != nil {
		k = s.kindOf(name, stat)
	}
	if k == aFolder {
		return stat, k, schemes.ErrIsDir
	}
	return stat, k, s.claim(sizeToRead(stat, s.request))
}

// sizeToRead estimates how many bytes req asks for. stat may be nil.
func sizeToRead(stat fs.FileInfo, req *schemes.Request) int64 {
	size := int64(chunkSize)
	if stat != nil && stat.Size() > 0 {
		size = stat.Size() - req.Offset
	}
	return min(size, cmp.Or(max(req.Length, 0), size))
}

// deniesFile reports whether err is a refusal that a folder would get, if opened or read as a file.
func deniesFile(err error) bool {
	return isRefusal(err) && !errors.Is(err, fs.ErrPermission)
}

// wasSwapped reports whether the file just opened may not be the one described. The check at the end of its body
// would come too late for bytes that continue a stream. It asks by name, since some gateways hang up at FSTAT.
func (s *session) wasSwapped(name string, described fs.FileInfo) bool {
	if described == nil {
		return false
	}
	now, _ := s.client.Stat(name) // a lost connection shows at the first read
	return now != nil && differs(described, now)
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (info schemes.Info, err error) {
	err = h.pool.run(ctx, req, need{}, func(s *session, name string) error {
		stat, err := s.client.Stat(name)
		if isRefusal(err) && !errors.Is(err, fs.ErrNotExist) {
			return errors.ErrUnsupported
		}
		if err != nil {
			return err
		}
		if s.kindOf(name, stat) == aFolder {
			stat = asFolder{stat}
		}
		info = describe(stat)
		if hasZeroSize(stat) && !s.provesEmpty(name) {
			info = withUnknownSize(info)
		}
		return nil
	})
	return info, err
}

// provesEmpty reads a file whose size is given as 0, and reports whether it is really empty.
func (s *session) provesEmpty(name string) bool {
	if !s.servesDisk() {
		return false
	}
	ends, _ := s.endsAt(name, 0)
	return ends
}

// endsAt reports whether a file ends exactly at size, by reading around that offset.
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

// isEnd reports whether the server itself said that a file has ended. A lost connection may wrap io.EOF too.
func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped one is no end
