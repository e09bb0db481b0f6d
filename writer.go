package fetch

import (
	"bufio"
	"context"
	"io"
	"io/fs"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/uri"
)

// writeBuffer keeps the small writes of an encoder from each waking the upload's goroutine.
const writeBuffer = 64 << 10

var (
	errAborted   = fault.New(fs.ErrClosed, "the writer was closed without Commit, so nothing was stored")
	errCommitted = fault.New(fs.ErrClosed, "the writer has been committed")
)

// Writer is a file that is being written to a URL. Only [Writer.Commit] publishes it. Always
// call [Writer.Close], as with defer. It is not safe for concurrent use; cancel its context to interrupt it.
type Writer struct {
	ctx    context.Context
	cancel context.CancelFunc
	url    *uri.URL
	buffer *bufio.Writer
	pipe   *io.PipeWriter
	// ended is closed once the upload has returned, and has set result.
	ended  chan struct{}
	result Result
	// closedBy is nil until Commit or Close has been called.
	closedBy error
}

// Create starts writing a file at a URL, for an encoder that needs an [io.Writer], such as that of CSV, gzip or Parquet.
// It works on every scheme that uploads, and takes the options of [Client.Upload]. The context covers the writing too.
// Until [Writer.Commit], the URL has its old file or none, so an encoder's failure, a panic or an early return never publishes half of one.
//
// Close or flush the encoder before Commit. If it closes the writer that it is given, as some
// Parquet writers do, hide the Close method from it: struct{ io.Writer }{w}.
//
// The bytes are streamed to an object store, or to a temporary name on a disk or an SFTP or FTP server. Where a server
// could show an unfinished file, as a web server or a drop box can, they wait in a private file in [os.TempDir] until Commit.
// So a refusal may come from Create, from a Write or only from Commit.
func (c *Client) Create(ctx context.Context, url string, opts ...Option) (*Writer, error) {
	h, err := c.handleAt(options.OpUpload, "upload", url, opts)
	if err != nil {
		return nil, err
	}
	if err := c.dispatcher.CheckScheme(h.Home); err != nil {
		return nil, refusal("upload", h.Home, err)
	}
	content, pipe := io.Pipe()
	source := &awaitedReader{Reader: content, isRead: make(chan struct{})}
	w := &Writer{ctx: ctx, url: h.Home, buffer: bufio.NewWriterSize(pipe, writeBuffer), pipe: pipe, ended: make(chan struct{})}
	uploadCtx, cancel := context.WithCancel(ctx)
	w.cancel = cancel
	go func() {
		w.result = resultOf(ctx, transfer.Copy(uploadCtx, &transfer.Item{Reader: source, MayAbort: true, Target: transfer.OnServer(h, h.Home)}))
		close(w.ended)
		content.Close() // a Write that waits then finds the result
	}()
	select {
	case <-source.isRead:
	case <-w.ended:
		if cancel(); w.result.Err != nil {
			return nil, w.result.Err
		}
	}
	return w, nil
}

// Write implements [io.Writer]. It buffers. Once it has failed, so does Commit. If the upload
// needs no bytes, as in a dry run or when an existing file is skipped, it discards them.
func (w *Writer) Write(p []byte) (int, error) {
	if w.closedBy != nil {
		return 0, refusal("upload", w.url, w.closedBy)
	}
	if _, err := w.buffer.Write(p); err != nil && w.result.Err != nil { // the pipe fails only once result is set
		return 0, w.result.Err
	}
	return len(p), nil
}

// Commit publishes the file, and returns once the server has all of it. The result is as from [Client.Upload]. So is what
// remains if Commit itself is cut short: a web server or a drop box that writes in place may then keep the part that it got.
// After Commit or Close, it fails with [io/fs.ErrClosed].
func (w *Writer) Commit() (Result, error) {
	if w.closedBy != nil {
		return failed("upload", w.url, w.closedBy)
	}
	w.closedBy = errCommitted
	defer w.cancel()
	// The end of the pipe publishes the file. A cancelled upload must not find it before it finds the cancellation.
	if w.buffer.Flush() == nil && w.ctx.Err() == nil {
		w.pipe.Close()
	}
	<-w.ended
	return w.result, w.result.Err
}

// Close discards the file, unless Commit has been called, and returns once the server has been told to. It then reports
// [io/fs.ErrClosed], so that a program which took Close for Commit does not lose its data unnoticed. Otherwise it returns nil.
func (w *Writer) Close() error {
	if w.closedBy != nil {
		return nil
	}
	w.closedBy = errAborted
	w.cancel()
	<-w.ended
	return refusal("upload", w.url, errAborted)
}

// awaitedReader closes isRead when it is first read.
type awaitedReader struct {
	io.Reader
	isRead chan struct{}
	once   sync.Once
}

func (r *awaitedReader) Read(p []byte) (int, error) {
	r.once.Do(func() { close(r.isRead) })
	return r.Reader.Read(p)
}
