package remotefs

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// chunkSize is how many bytes one hash stands for.
const chunkSize = 256 << 10

var errChanged = fault.New(schemes.ErrChanged, "the source changed since it was opened")

// readHistory holds hashes of all that was read from a file's start. If a reopened body begins with
// the same bytes, reading on from it cannot mix two versions, even when the server reports no version.
type readHistory struct {
	// chunks has the hash of each complete chunk, and rest hashes the bytes after them.
	chunks [][sha256.Size]byte
	rest   hash.Hash
	seen   int64
	// length is that of the file, or -1 until it is known.
	length int64
}

func newReadHistory(length int64) *readHistory {
	return &readHistory{rest: sha256.New(), length: length}
}

func (w *readHistory) record(p []byte) {
	for len(p) > 0 {
		n := min(int64(len(p)), chunkSize-w.seen%chunkSize)
		w.rest.Write(p[:n])
		p = p[n:]
		w.seen += n
		if w.seen%chunkSize == 0 {
			w.chunks = append(w.chunks, w.restSum())
			w.rest.Reset()
		}
	}
}

func (w *readHistory) restSum() [sha256.Size]byte { return [sha256.Size]byte(w.rest.Sum(nil)) }

// matches reports whether chunk is what was read at that offset before.
func (w *readHistory) matches(chunk []byte, offset int64) bool {
	if index := offset / chunkSize; index < int64(len(w.chunks)) {
		return sha256.Sum256(chunk) == w.chunks[index]
	}
	return sha256.Sum256(chunk) == w.restSum()
}

// verify returns a reader of body, which is at the file's start. It fails before
// it returns a byte that differs from what was read before.
func (w *readHistory) verify(body io.Reader) io.Reader {
	return &verifyingReader{readHistory: w, body: body}
}

type verifyingReader struct {
	readHistory *readHistory
	body        io.Reader
	bodyAt      int64
	// checked holds the bytes that have matched, and have not been returned yet.
	checked bytes.Buffer
}

func (r *verifyingReader) Read(p []byte) (int, error) {
	if r.checked.Len() == 0 && r.bodyAt < r.readHistory.seen {
		if err := r.checkChunk(); err != nil {
			return 0, err
		}
	}
	if r.checked.Len() > 0 {
		return r.checked.Read(p)
	}
	return r.readNew(p)
}

func (r *verifyingReader) checkChunk() error {
	n, err := r.checked.ReadFrom(io.LimitReader(r.body, min(chunkSize, r.readHistory.seen-r.bodyAt)))
	if err != nil {
		return err
	}
	if !r.readHistory.matches(r.checked.Bytes(), r.bodyAt) {
		return errChanged
	}
	r.bodyAt += n
	return nil
}

func (r *verifyingReader) readNew(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.bodyAt += int64(n)
	ended := err == io.EOF
	length := r.readHistory.length
	if hasOtherLength := length >= 0 && (r.bodyAt > length || ended && r.bodyAt < length); hasOtherLength {
		return 0, errChanged
	}
	r.readHistory.record(p[:n])
	if ended {
		r.readHistory.length = r.bodyAt
	}
	return n, err
}
