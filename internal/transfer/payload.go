package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
)

// This file makes the payload of an upload, from a caller's reader or from another URL.

// storeAlgorithms are those by which the stores describe an object.
var storeAlgorithms = []string{"md5", "crc32c"}

// readerPayload returns what r holds, verified by expected. If r is a file, the payload has its mode and fails if it changes.
func readerPayload(r io.Reader, expected checksum.Expected) dispatch.Payload {
	watched := watch(r)
	length, rewind := measure(r)
	body := func() io.Reader {
		source, checkUnchanged := watched(length)
		return expected.Reader(callersReader{source}, length, checkUnchanged)
	}
	payload := dispatch.Payload{Body: body(), Size: length}
	if rewind != nil {
		payload.Rewind = func() (io.Reader, error) { return body(), rewind() }
	}
	if file, ok := r.(*os.File); ok {
		if stat, err := file.Stat(); err == nil && filekind.IsFile(stat) {
			info := schemes.Info{Size: stat.Size(), Mode: inherit.SourceMode(file, stat).Perm() | 0o400}
			payload.Source = func() schemes.Info { return info }
		}
	}
	return payload
}

// callersReader marks the errors of a caller's reader. A cut gzip file ends in the same error as a lost connection does.
type callersReader struct{ io.Reader }

func (r callersReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF && !errors.Is(err, fault.ErrOfCall) { //nolint:errorlint // only a bare EOF is a clean end
		err = fault.Mark(fault.ErrSource, fmt.Errorf("reading the source: %w", err))
	}
	return n, err
}

// measure returns how many bytes r has left, and how to go back to here. Those are -1 and nil unless r can seek.
func measure(r io.Reader) (length int64, rewind func() error) {
	seeker, ok := r.(io.Seeker)
	if !ok {
		return -1, nil
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil { // a pipe has the method, but cannot
		return -1, nil
	}
	rewind = func() error {
		_, err := seeker.Seek(start, io.SeekStart)
		return err
	}
	end, err := seeker.Seek(0, io.SeekEnd)
	if errors.Join(err, rewind()) != nil {
		return -1, nil
	}
	return max(end-start, 0), rewind
}

// watcher returns a reader for one pass over a source's last length bytes, and a check that the source has not been written to.
type watcher func(length int64) (io.Reader, func() error)

// watch notes the present state of r. The check always passes unless that is a regular file.
func watch(r io.Reader) watcher {
	var before fs.FileInfo
	file, isFile := r.(fs.File)
	if isFile {
		var err error
		before, err = file.Stat()
		isFile = err == nil && filekind.IsFile(before)
	}
	if !isFile {
		return func(int64) (io.Reader, func() error) { return r, func() error { return nil } }
	}
	var opened string
	local, isLocal := r.(*os.File)
	if isLocal {
		opened = disk.Version(local, before)
	}
	return func(length int64) (io.Reader, func() error) {
		if !isLocal || length < 0 {
			return r, checkOf(file, func(now fs.FileInfo) (bool, error) { return disk.ShowsWrite(before, now), nil })
		}
		watched := new(disk.Watch(local, before, opened, before.Size()-length, 0))
		return watched, checkOf(file, func(now fs.FileInfo) (bool, error) { return watched.WasWritten(now, func() {}) })
	}
}

// checkOf returns a check that fails if wasWritten says so of the file's present state.
func checkOf(file fs.File, wasWritten func(now fs.FileInfo) (bool, error)) func() error {
	return func() error {
		now, err := file.Stat()
		if err != nil {
			return nil //nolint:nilerr // reading it has shown no failure
		}
		hasChanged, err := wasWritten(now)
		if hasChanged {
			return fault.New(schemes.ErrChanged, "the source changed while it was being read")
		}
		return err
	}
}

// uploadSource is an item's source while an upload reads it. It opens a regular file again for each attempt.
type uploadSource struct {
	item *Item
	// expected is what the target's URL says of the bytes.
	expected checksum.Expected
	// skipsMetadata says that the target keeps its own.
	skipsMetadata bool
	// isWithinStore is [schemes.UploadRequest.WithinStore].
	isWithinStore bool

	reader *resource.Reader
	info   schemes.Info
	// hashers are nil unless the file is moved.
	hashers []*digest.Verifier
}

func (s *uploadSource) isMoved() bool { return s.item.Source.Options.Move }

func (s *uploadSource) payload(ctx context.Context) (payload dispatch.Payload, err error) {
	if err := s.open(ctx); err != nil {
		return payload, err
	}
	size := s.reader.Length
	payload = dispatch.Payload{Body: s.body(ctx, size), Size: size, Source: func() schemes.Info { return s.info }}
	payload.WithinStore = s.isWithinStore && s.reader.ServedBy == ""
	if s.item.Planned != nil { // only a sync sets the time, since only it records which version the copy is of
		payload.ModTime = s.item.Planned.ModTime
	}
	if s.reader.Info.Mode.IsRegular() {
		payload.Rewind = func() (io.Reader, error) {
			s.close()
			if err := s.open(ctx); err != nil {
				return nil, err
			}
			return s.body(ctx, size), nil
		}
	}
	return payload, nil
}

func (s *uploadSource) open(ctx context.Context) error {
	reader, err := download.Open(ctx, s.item.Source)
	if err != nil {
		return err
	}
	s.reader = reader
	s.info, err = s.describe(ctx)
	return err
}

func (s *uploadSource) close() {
	if s.reader != nil {
		s.reader.Close()
	}
}

// body returns the open source's bytes, which must be size many.
func (s *uploadSource) body(ctx context.Context, size int64) io.Reader {
	r := s.reader
	if !s.isMoved() {
		return s.expected.Reader(r, size, func() error { return nil })
	}
	var body io.Reader = r
	s.hashers = nil
	for _, algorithm := range storeAlgorithms {
		hasher := digest.NewHasher(algorithm, -1)
		body, s.hashers = io.TeeReader(body, hasher), append(s.hashers, hasher)
	}
	// This check comes before the last bytes, for a target that checks no condition.
	// If another run has moved the file meanwhile, the target may have a newer one by now.
	return s.expected.Reader(body, size, func() error {
		now, err := r.Source().Fork().StatUnqueued(ctx)
		if err == nil && version.Changed(r.Info, now) {
			err = errSourceChanged
		}
		return r.Source().Failure("read", err)
	})
}

// version returns that of the source as it was last opened.
func (s *uploadSource) version() version.Stamp { return s.reader.Source().StampOf(s.reader.Info) }

// digests returns those of the bytes that a move has read.
func (s *uploadSource) digests() (sums []digest.Digest) {
	for _, hasher := range s.hashers {
		sums = append(sums, hasher.Sum())
	}
	return sums
}

// describe returns what is known of the open source's bytes. If they are not the stored ones, it leaves out what describes those.
func (s *uploadSource) describe(ctx context.Context) (info schemes.Info, err error) {
	r, file := s.reader, s.item.Source
	info = r.Info
	info.Size, info.Mode = r.Length, info.Mode.Type()|filemode.OfCopy(r.Source().URL, info.Mode, file.Listed)
	isAsStored := !file.Options.IsRangeOrDecoded()
	if isAsStored || s.isWithinStore {
		err = s.addMetadata(ctx, &info)
	}
	if !isAsStored {
		info.Digest, info.Version, info.Header, info.Metadata = "", "", settingsIn(info.Header), nil
	}
	return info, err
}

// addMetadata asks for it if that is needed. Google reports an object's metadata only apart from its bytes.
func (s *uploadSource) addMetadata(ctx context.Context, info *schemes.Info) error {
	r := s.reader
	isBetweenStores := r.Source().Traits().NoFolders && s.item.Source.Traits(s.item.Target.URL).NoFolders
	lacksMetadata := info.Metadata == nil && r.ServedBy == "" && !s.skipsMetadata
	if !isBetweenStores || !lacksMetadata {
		return nil
	}
	stated, err := r.Source().Fork().StatKey(ctx)
	switch {
	case err != nil:
		return r.Source().Failure("stat", err)
	case stated.Metadata == nil:
		return nil
	case version.Changed(r.Info, stated):
		return fault.New(schemes.ErrChanged, "the source changed while it was being opened")
	}
	info.Header, info.Metadata, info.KeptTime = stated.Header, stated.Metadata, stated.KeptTime
	return nil
}
