package web

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/base/headerfield"
	"github.com/fetch/fetch/internal/base/link"
	"github.com/fetch/fetch/internal/format/digestfield"
	"github.com/fetch/fetch/schemes"
)

// toResponse converts a successful response to a GET. It takes the offset from Content-Range, and not from the
// range that was requested.
func toResponse(resp *http.Response, ranged bool) (*schemes.Response, error) {
	result := &schemes.Response{Info: Describe(resp), Body: resp.Body, Shared: resp.ProtoMajor > 1}
	part, isPart := parseContentRange(headerfield.Get(resp.Header, "Content-Range"))
	isPart = isPart && (resp.ContentLength < 0 || resp.ContentLength == part.length)
	switch {
	case resp.StatusCode == http.StatusAccepted:
		Discard(resp)
		err := Refusal(resp.StatusCode)
		err.Message += ": the content is not ready; try again later"
		return nil, err
	case resp.StatusCode == http.StatusNoContent, resp.StatusCode == http.StatusResetContent:
		Discard(resp)
		err := Refusal(resp.StatusCode)
		err.Message += ": the server sent no file"
		return nil, err
	case isPart:
		result.Offset, result.Info.Size, result.Info.Ranges = part.offset, part.size, true
		result.Body = &partBody{ReadCloser: resp.Body, left: part.length, sized: part.size >= 0}
	case resp.StatusCode == http.StatusPartialContent:
		Discard(resp)
		return nil, &schemes.StatusError{Code: resp.StatusCode, Kind: errors.ErrUnsupported, Message: "206 Partial Content, with no usable Content-Range"}
	case ranged && result.Info.Size != 0:
		result.Info.Ranges = false
	}
	return result, nil
}

// Describe returns what a response's header says of the resource.
func Describe(resp *http.Response) schemes.Info {
	header := resp.Header
	info := schemes.Info{Size: resp.ContentLength, MediaType: headerfield.Get(header, "Content-Type"), Ranges: acceptsRanges(resp), Header: header}
	if disposition := headerfield.Get(header, "Content-Disposition"); disposition != "" {
		info.Name = filename.FromDisposition(disposition)
	}
	if modified := headerfield.Get(header, "Last-Modified"); modified != "" {
		info.ModTime, _ = http.ParseTime(modified)
	}
	info.Version = versionOf(header)
	info.Digest = string(digestOf(resp))
	return info
}

// digestOf returns the digest of the whole resource, if the server states one.
func digestOf(resp *http.Response) digest.Digest {
	isFromOrigin := resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent
	if !isFromOrigin || resp.Uncompressed {
		return ""
	}
	reply := digestfield.Reply{Header: resp.Header, Size: resp.ContentLength, IsRange: resp.StatusCode == http.StatusPartialContent}
	if part, isPart := parseContentRange(headerfield.Get(resp.Header, "Content-Range")); isPart {
		reply.Size, reply.IsRange = part.size, true
	}
	stated := reply.Digest()
	// Some servers answer HEAD with the length, or the digest, of the body that they leave out.
	if resp.Request.Method == http.MethodHead && stated.FitsEmpty() != (reply.Size == 0) {
		return ""
	}
	return stated
}

// versionOf returns the ETag if it is a strong one, which identifies the exact bytes, and otherwise "".
func versionOf(header http.Header) string {
	tag := headerfield.Get(header, "Etag")
	isWeak := strings.HasPrefix(tag, "W/") || strings.HasPrefix(tag, "w/")
	isEmpty := tag == "" || tag == `""`
	if isEmpty || isWeak {
		return ""
	}
	// Some servers give one tag to a file and to its compressed form.
	if coding := headerfield.Get(header, "Content-Encoding"); coding != "" && coding != "identity" {
		return tag + ";" + coding
	}
	return tag
}

// HasValidator reports whether a response has an ETag or a Last-Modified, as that of a stored file does.
func HasValidator(header http.Header) bool {
	return headerfield.Get(header, "Etag") != "" || headerfield.Get(header, "Last-Modified") != ""
}

func acceptsRanges(resp *http.Response) bool {
	return strings.EqualFold(headerfield.Get(resp.Header, "Accept-Ranges"), "bytes")
}

type contentRange struct{ offset, length, size int64 }

// parseContentRange reads "bytes 0-99/1000", and the "bytes=" that some servers write.
func parseContentRange(value string) (contentRange, bool) {
	value, isBytes := strings.CutPrefix(strings.ToLower(value), "bytes")
	if !isBytes {
		return contentRange{}, false
	}
	span, total, _ := strings.Cut(strings.TrimLeft(value, " ="), "/")
	from, to, _ := strings.Cut(span, "-")
	first, firstErr := strconv.ParseUint(from, 10, 62)
	last, lastErr := strconv.ParseUint(to, 10, 62)
	size, sizeErr := strconv.ParseUint(total, 10, 62)
	isSpan := firstErr == nil && lastErr == nil && first <= last
	fitsTotal := total == "*" || sizeErr == nil && last < size
	if !isSpan || !fitsTotal {
		return contentRange{}, false
	}
	r := contentRange{offset: int64(first), length: int64(last - first + 1), size: int64(size)}
	if total == "*" {
		r.size = -1
	}
	return r, true
}

// partBody is the body of a range. It fails if it is longer or shorter than its Content-Range.
type partBody struct {
	io.ReadCloser
	left  int64
	sized bool
}

func (b *partBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		return 0, &schemes.StatusError{Message: "the body is longer than its Content-Range"}
	}
	switch {
	case err != io.EOF:
		return n, err
	case b.left > 0:
		return n, io.ErrUnexpectedEOF
	case !b.sized:
		return n, schemes.ErrUnconfirmed // the range has ended, but the resource may go on
	}
	return n, io.EOF
}

const (
	// An unwanted body is read, to keep its connection, only within these bounds.
	drainLimit = 64 << 10
	drainTime  = 250 * time.Millisecond

	// [Message.ReadError] and the caller get as much of a refusal as comes within these bounds.
	errorBodyLimit = 64 << 10
	errorBodyTime  = 2 * time.Second
)

// readErrorBody returns the start of a refusal's body, as far as it comes within the timeout, and closes that.
func readErrorBody(resp *http.Response, timeout time.Duration) []byte {
	defer resp.Body.Close()
	timer := time.AfterFunc(timeout, func() { resp.Body.Close() })
	defer timer.Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, errorBodyLimit)) // the status is enough without it
	return body
}

// Discard closes an unwanted body, and keeps its connection if that is cheap.
func Discard(resp *http.Response) {
	if resp.ContentLength <= drainLimit {
		timer := time.AfterFunc(drainTime, func() { resp.Body.Close() })
		_, _ = io.CopyN(io.Discard, resp.Body, drainLimit)
		timer.Stop()
	}
	resp.Body.Close()
}

// Link serves [link.Of].
func (b *partBody) Link() link.Info { return link.Of(b.ReadCloser) }
