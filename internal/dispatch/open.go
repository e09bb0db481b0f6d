package dispatch

import (
	"context"
	"errors"
	"io"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// Open starts reading. The caller closes the exchange.
func (t *Transfer) Open(ctx context.Context, opts RequestOptions) (*Exchange, error) {
	if t.access.Decode && !t.ranges.isKnown() {
		// A range would count encoded bytes.
		opts.Offset, opts.Length, opts.Last, opts.Version = 0, 0, 0, ""
	}
	if t.condition.needsStat() {
		_, err := stat(ctx, t, RequestOptions{once: true, Admission: opts.Admission})
		if errors.Is(err, fault.ErrNotModified) {
			return nil, fault.ErrNotModified
		}
	}
	ex, err := runOnFile(ctx, t, opts, t.condition.wrap(openAndCheck))
	if err != nil {
		return nil, err
	}
	t.condition.known.Store(nil)
	if ex.url != t.URL {
		t.router.resolved.Store(new(ex.location))
	}
	return ex, nil
}

// openAndCheck is the [operation] that opens a resource.
func openAndCheck(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error {
	if err := ex.transfer.openBody(ctx, handler, req, ex); err != nil {
		return err
	}
	return ex.transfer.checker.check(ex)
}

// openBody calls the handler's Open, checks the response, and leaves it in ex.
func (t *Transfer) openBody(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) (err error) {
	if t.access.Ranged && !t.access.Decode {
		req.Header = withField(req.Header, "Range", "bytes=0-")
	}
	var resp *schemes.Response
	if t.mayBeCDN(ex.location) {
		resp, err = t.ranges.open(ctx, handler, req)
	} else {
		resp, err = handler.Open(ctx, req)
	}
	if err != nil {
		return err
	}
	if err := checkResponse(req.URL, resp); err != nil {
		return err
	}
	ex.Response = *resp
	ex.slot.NoteServed(resp.Shared)
	ex.completeInfo()
	ex.adoptBody()
	if err := checkEmpty(ex); err != nil {
		return err
	}
	isPlainRange := t.ranges.isKnown() && len(coding.Applied(ex.Info.Header)) == 0
	if t.access.Decode && !isPlainRange {
		return decode(&ex.Response)
	}
	return nil
}

// mayBeCDN reports a location to which a store has redirected, or a hub that stated the file's digest.
func (s *scope) mayBeCDN(at location) bool {
	return at.stated.digest != "" || at.url != s.URL && s.dispatcher.HasKeys(s.URL)
}

// checkEmpty reads from a body whose Size is 0, to catch a handler that forgot to set the size.
func checkEmpty(ex *Exchange) error {
	if ex.Info.Size != 0 {
		return nil
	}
	n, err := ex.Read(make([]byte, 1))
	ex.StartStallTimer()
	switch {
	case n > 0:
		return handlerError(ex.url, "left Info.Size at 0 for a Body that has bytes; a size that is unknown is -1")
	case err == io.EOF: //nolint:errorlint // only a bare EOF is a clean end
		ex.Body = endedBody{ex.Body}
	default:
		ex.Body = &peekedBody{ReadCloser: ex.Body, err: err}
	}
	return nil
}

// endedBody is a body that has returned io.EOF already. It does so again, unless the resource has changed since.
type endedBody struct{ io.ReadCloser }

func (b endedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n == 0 && !errors.Is(err, schemes.ErrChanged) {
		return 0, io.EOF
	}
	return n, err
}

// decode undoes a response's content coding. Sizes, ranges, strong versions and
// digests describe the encoded bytes, so they are dropped. The digest is checked at the end of the body.
func decode(resp *schemes.Response) error {
	resp.Info.Ranges = false
	if resp.Info.Size == 0 || len(coding.Applied(resp.Info.Header)) == 0 {
		return nil
	}
	stated, _ := digest.Parse(resp.Info.Digest) // checkResponse refuses one that is malformed
	coded, verifier := io.Reader(resp.Body), stated.NewVerifier(resp.Info.Size)
	if verifier != nil {
		coded = io.TeeReader(coded, verifier)
	}
	decoded, err := coding.Decode(coded, resp.Info.Header)
	if err != nil {
		return err
	}
	if verifier != nil {
		decoded = io.MultiReader(decoded, digestCheck{coded, verifier})
	}
	resp.Info.Size, resp.Info.Version, resp.Info.Digest = -1, "", ""
	resp.Body = struct {
		io.Reader
		io.Closer
	}{decoded, resp.Body}
	return nil
}

// digestCheck is a reader with no bytes. It hashes whatever the decoder left unread, and fails unless the digest matches.
type digestCheck struct {
	rest     io.Reader
	verifier *digest.Verifier
}

func (v digestCheck) Read([]byte) (int, error) {
	if _, err := io.Copy(io.Discard, v.rest); err != nil {
		return 0, err
	}
	if err := v.verifier.Verify(); err != nil {
		return 0, err
	}
	return 0, io.EOF
}
