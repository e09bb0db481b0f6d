package integration

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/pkg/sftp"
)

// sftpSession is one connection to an unreliable site.
type sftpSession struct {
	site   *unreliableSite
	hangUp func()
}

func (s *unreliableSite) serveSFTP(hangUp func()) sftp.Handlers {
	session := sftpSession{s, hangUp}
	return sftp.Handlers{FileGet: session, FileList: session}
}

func (s sftpSession) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	file := s.site.find(r.Filepath)
	if file == nil {
		return nil, fs.ErrNotExist
	}
	o := file.draw()
	if o.fault == refusal {
		o.recordFault()
		return nil, sftp.ErrSSHFxFailure
	}
	breakOff := sync.OnceFunc(func() {
		o.recordFault()
		o.stallUntil(r.Context().Done())
		s.hangUp()
	})
	return sftpFile{o, breakOff}, nil
}

type sftpFile struct {
	*openFile
	breakOff func()
}

func (f sftpFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.breaksOff() && int(offset)+len(p) > f.at {
		f.breakOff()
	}
	return f.openFile.ReadAt(p, offset)
}

func (s sftpSession) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	file := s.site.find(r.Filepath)
	if file != nil {
		return s.stat(file, path.Base(r.Filepath)), nil
	}
	dir := filepath.Join(s.site.skeleton, filepath.FromSlash(r.Filepath))
	if r.Method != "List" {
		info, err := os.Stat(dir)
		return sftpListing{infos: []fs.FileInfo{info}}, err
	}
	infos, err := s.site.list(dir)
	return sftpListing{infos, s.breakListing}, err
}

func (s sftpSession) stat(file *unreliable, name string) sftpListing {
	o := file.draw()
	// Only a revalidation that is answered can show a rewrite.
	if o.fault == silence && !file.isTorn() {
		o.recordFault()
		s.hangUp()
	}
	return sftpListing{infos: []fs.FileInfo{file.describe(name)}}
}

func (s sftpSession) breakListing() error {
	o := s.site.listings.draw()
	if o.fault != refusal && o.fault != cut {
		return nil
	}
	s.site.noteBrokenListing()
	if o.fault == cut {
		s.hangUp()
	}
	return sftp.ErrSSHFxFailure
}

// sftpListing gives one entry at a time, so that it can break between any two.
type sftpListing struct {
	infos []fs.FileInfo
	// mayBreak is nil for the description of one file.
	mayBreak func() error
}

func (l sftpListing) ListAt(page []fs.FileInfo, offset int64) (int, error) {
	if int(offset) >= len(l.infos) {
		return 0, io.EOF
	}
	if l.mayBreak != nil {
		err := l.mayBreak()
		if err != nil {
			return 0, err
		}
	}
	page[0] = l.infos[offset]
	return 1, nil
}
