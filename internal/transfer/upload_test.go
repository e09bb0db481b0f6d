package transfer_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/testkit/remotetest"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// store fails its first attempts, each after reading that many bytes.
type store struct {
	schemes.Handler
	failAfter []int64
	stored    string
}

// Upload stops at the announced size, as a web server does.
func (s *store) Upload(_ context.Context, req *schemes.UploadRequest) error {
	if len(s.failAfter) > 0 {
		_, _ = io.CopyN(io.Discard, req.Body, s.failAfter[0])
		s.failAfter = s.failAfter[1:]
		return scripted.ErrOverloaded
	}
	body := req.Body
	if req.Size >= 0 {
		body = io.LimitReader(body, req.Size)
	}
	content, err := io.ReadAll(body)
	if err == nil {
		s.stored = string(content)
	}
	return err
}

func TestAnUploadStoresAllOrNothing(t *testing.T) {
	const content = "content"
	file := func() io.Reader { return strings.NewReader(content) }
	pipe := func() io.Reader { return iotest.HalfReader(file()) }
	wrong, _ := checksum.Parse(strings.Repeat("0", 32))
	for name, c := range map[string]struct {
		source    io.Reader
		failAfter []int64
		sum       checksum.Sum
		maxSize   int64
		want      error
	}{
		"a file":                {source: file()},
		"a pipe":                {source: pipe()},
		"a file, cut twice":     {source: file(), failAfter: []int64{3, 7}},
		"a pipe, still unread":  {source: pipe(), failAfter: []int64{0}},
		"a pipe, cut":           {source: pipe(), failAfter: []int64{3}, want: scripted.ErrOverloaded},
		"a source that fails":   {source: io.MultiReader(file(), iotest.ErrReader(fs.ErrClosed)), want: fs.ErrClosed},
		"a wrong checksum":      {source: file(), sum: wrong, want: checksum.ErrMismatch},
		"a pipe over the limit": {source: pipe(), maxSize: 6, want: schemes.ErrTooLarge},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, u := &store{failAfter: c.failAfter}, scripted.URL("ftp://host/f")
			o := options.Options{MaxSize: c.maxSize}
			o.Checks.Given = o.Checks.Given.With(c.sum, checksum.Given)
			err := transfer.Copy(t.Context(), &transfer.Item{Reader: c.source, Target: transfer.OnServer(remotetest.Handle(s, o).At(u), u)}).Err
			if !errors.Is(err, c.want) || err == nil && s.stored != content || err != nil && s.stored != "" {
				t.Errorf("%s: got %v, and stored %q", name, err, s.stored)
			}
		})
	}
}
