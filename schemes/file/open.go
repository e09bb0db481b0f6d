package file

import (
	"context"
	"io/fs"
	"os"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/sharedfile"
)

// described adds its description to a file that has just been opened.
func described(f *os.File, err error) (*os.File, fs.FileInfo, error) {
	if err != nil {
		return nil, nil, err
	}
	stat, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, stat, nil
}

// openWaiting gives up when ctx ends or the stall timeout passes, since opening a pipe waits for its writer.
func (h *handler) openWaiting(ctx context.Context, path string) (*os.File, error) {
	type result struct {
		file *os.File
		err  error
	}
	opened, gaveUp := make(chan result), make(chan struct{})
	defer close(gaveUp)
	go func() {
		f, err := sharedfile.Open(path)
		select {
		case opened <- result{f, err}:
		case <-gaveUp:
			f.Close()
		}
	}()
	select {
	case r := <-opened:
		return r.file, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(h.env.StallTimeout):
		return nil, h.errStalled()
	}
}

func (h *handler) errStalled() error {
	return fault.New(fault.ErrNetwork, "stalled: nothing arrived for %s", h.env.StallTimeout)
}
