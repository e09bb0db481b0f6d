package file

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// open opens path, and describes it. It opens without blocking, which for a small file takes half the time that openWaiting does.
func (h *handler) open(ctx context.Context, path string) (*os.File, fs.FileInfo, error) {
	f, stat, err := described(os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0))
	switch {
	case errors.Is(err, unix.EWOULDBLOCK): // another process has a lease, as Samba does
		return described(h.openWaiting(ctx, path))
	case err != nil, stat.Mode()&fs.ModeNamedPipe == 0:
		return f, stat, err
	}
	if err := h.awaitWriter(ctx, f); err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, stat, nil
}

// awaitWriter waits until a pipe has bytes, or a writer has come and gone. Before that, a read would report its end.
func (h *handler) awaitWriter(ctx context.Context, pipe *os.File) error {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeoutCause(ctx, h.env.StallTimeout, h.errStalled())
	defer cancel()
	stop := context.AfterFunc(waiting, func() { _ = pipe.SetReadDeadline(time.Now()) })
	err = raw.Read(isReadable)
	if !stop() {
		return cmp.Or(ctx.Err(), context.Cause(waiting))
	}
	return err
}

func isReadable(fd uintptr) bool {
	for {
		if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
