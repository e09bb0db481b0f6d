package file_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/fetch/fetch"
)

func readPipe(ctx context.Context, path string, stallTimeout time.Duration) (string, error) {
	client, err := fetch.New(fetch.Config{StallTimeout: stallTimeout, Attempts: 1})
	if err != nil {
		return "", err
	}
	r, err := client.Open(ctx, "file://"+path)
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(r)
	return string(text), err
}

func makePipe(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAPipeIsReadOnceItHasAWriter(t *testing.T) {
	for _, text := range []string{"late", ""} {
		path := makePipe(t)
		time.AfterFunc(20*time.Millisecond, func() { _ = os.WriteFile(path, []byte(text), 0) })
		if got, err := readPipe(t.Context(), path, time.Minute); got != text || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestTheWaitForAPipeEnds(t *testing.T) {
	for _, hasIdleWriter := range []bool{false, true} {
		path := makePipe(t)
		if hasIdleWriter {
			writer, err := os.OpenFile(path, os.O_RDWR, 0)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { writer.Close() })
		}
		if _, err := readPipe(t.Context(), path, 20*time.Millisecond); !errors.Is(err, fetch.ErrNetwork) {
			t.Errorf("with a writer %t: got %v for a stall", hasIdleWriter, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := readPipe(ctx, path, time.Minute); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with a writer %t: got %v for a deadline", hasIdleWriter, err)
		}
		cancel()
	}
}

func TestAPipeWithASlowWriterHasNotChanged(t *testing.T) {
	path := makePipe(t)
	go func() {
		writer, _ := os.OpenFile(path, os.O_WRONLY, 0)
		defer writer.Close()
		for _, text := range []string{"one", "two"} {
			time.Sleep(30 * time.Millisecond) // long enough for the pipe's time to move
			_, _ = writer.WriteString(text)
		}
	}()
	if got, err := readPipe(t.Context(), path, time.Minute); got != "onetwo" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
