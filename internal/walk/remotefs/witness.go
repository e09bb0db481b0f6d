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

// witness remembers hashes of all that was read from a file's start. A later body
// that begins with the same bytes could have given all of them, so joining it
// makes no mixture, whatever the server says or does not say of versions.
type witness struct {
	// chunks are whole, and rest hashes the bytes after them.
	chunks [][sha256.Size]byte
	rest   hash.Hash
	seen   int64
	// length is that of the file, or -1 until it is known.
	length int64
}

func newWitness(length int64) *witness { return &witness{rest: sha256.New(), length: length} }

func (w *witness) record(p []byte) {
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

func (w *witness) restSum() [sha256.Size]byte { return [sha256.Size]byte(w.rest.Sum(nil)) }

// recognises reports that chunk is what was seen at that offset.
func (w *witness) recognises(chunk []byte, offset int64) bool {
	if index := offset / chunkSize; index < int64(len(w.chunks)) {
		return sha256.Sum256(chunk) == w.chunks[index]
	}
	return sha256.Sum256(chunk) == w.restSum()
}

// watch returns a reader of body, which is at the file's start. It fails before
// it gives a byte that differs from what was seen.
func (w *witness) watch(body io.Reader) io.Reader { return &watched{witness: w, body: body} }

type watched struct {
	witness *witness
	body    io.Reader
	bodyAt  int64
	// checked was recognised, and is yet to be given.
	checked bytes.Buffer
}

func (r *watched) Read(p []byte) (int, error) {
	if r.checked.Len() == 0 && r.bodyAt < r.witness.seen {
		if err := r.checkChunk(); err != nil {
			return 0, err
		}
	}
	if r.checked.Len() > 0 {
		return r.checked.Read(p)
	}
	return r.readNew(p)
}

func (r *watched) checkChunk() error {
	n, err := r.checked.ReadFrom(io.LimitReader(r.body, min(chunkSize, r.witness.seen-r.bodyAt)))
	if err != nil {
		return err
	}
	if !r.witness.recognises(r.checked.Bytes(), r.bodyAt) {
		return errChanged
	}
	r.bodyAt += n
	return nil
}

func (r *watched) readNew(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.bodyAt += int64(n)
	ended := err == io.EOF
	length := r.witness.length
	hasOtherLength := length >= 0 && (r.bodyAt > length || ended && r.bodyAt < length)
	if hasOtherLength {
		return 0, errChanged
	}
	r.witness.record(p[:n])
	if ended {
		r.witness.length = r.bodyAt
	}
	return n, err
}
