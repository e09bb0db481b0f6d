package put_test

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run/put"
	"github.com/fetch/fetch/internal/testkit/remotetest"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// heldStore gives every file the same content, and holds each upload until resume is closed.
type heldStore struct {
	content           []byte
	hidesSize         bool
	resume            chan struct{}
	started, received atomic.Int64
}

func (*heldStore) Traits() schemes.Traits { return schemes.Traits{LiteralPaths: true, NoFolders: true} }

func (s *heldStore) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	response, err := scripted.File{Content: s.content}.Serve(ctx, req)
	if err == nil && s.hidesSize {
		response.Info.Size = -1
	}
	return response, err
}

func (s *heldStore) Upload(_ context.Context, req *schemes.UploadRequest) error {
	s.started.Add(1)
	<-s.resume
	n, err := io.Copy(io.Discard, req.Body)
	s.received.Add(n)
	return err
}

func TestOnlyLargeUploadsToAStoreWaitForMemory(t *testing.T) {
	const files, atOnceIfLarge = 3, 2
	for _, c := range []struct {
		size      int64
		hidesSize bool
		want      int64
	}{
		{1 << 20, false, files},
		{40 << 20, false, atOnceIfLarge},
		{transfer.SmallUpload, true, files},
		{transfer.SmallUpload + 1, true, atOnceIfLarge},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &heldStore{content: make([]byte, c.size), hidesSize: c.hidesSize, resume: make(chan struct{})}
			var o options.Options
			o.Jobs = files
			var sources []*uri.URL
			for i := range files {
				sources = append(sources, scripted.URL(fmt.Sprint("ftp://source/", i)))
			}
			go func() {
				if synctest.Wait(); s.started.Load() != c.want {
					t.Errorf("%+v: %d uploads ran at once", c, s.started.Load())
				}
				close(s.resume)
			}()
			for result := range put.All(t.Context(), remotetest.Handle(s, o), sources, scripted.URL("ftp://store/to/")) {
				if result.Err != nil {
					t.Error(result.Err)
				}
			}
			if got := s.received.Load(); got != files*c.size {
				t.Errorf("%+v: the store got %d bytes", c, got)
			}
		})
	}
}
