package integration

import (
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestBracesAloneNeedNoListing(t *testing.T) {
	t.Parallel()
	files := testfile.Tree{"a/p008.nc": "1", "a/p009.nc": "2", "a/p010.nc": "3", "b/p008.nc": "4", "b/x y.nc": "5"}
	root := files.Write(t, t.TempDir())
	unlisted := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		webtest.Folder(root)(w, r)
	}).URL
	listed := strings.TrimSuffix(startFTP(t, nil, ftptest.Config{Root: root}).URL, "/")
	for _, c := range []struct {
		url       string
		recursive bool
		want      testfile.Tree
		err       error
	}{
		{url: unlisted + "/a/p{008..010}.nc", want: testfile.Tree{"p008.nc": "1", "p009.nc": "2", "p010.nc": "3"}},
		{url: unlisted + "/a/p{010..008..2}.nc", want: testfile.Tree{"p008.nc": "1", "p010.nc": "3"}},
		{url: unlisted + "/{a..b}/p008.nc", want: testfile.Tree{"a/p008.nc": "1", "b/p008.nc": "4"}},
		{url: unlisted + "/b/{p00{8..8},x y}.nc", want: testfile.Tree{"p008.nc": "4", "x y.nc": "5"}},
		{url: unlisted + "/a/p{010,011}.nc", want: testfile.Tree{"p010.nc": "3"}, err: fs.ErrNotExist},
		{url: listed + "/a/p{010..011}.nc", want: testfile.Tree{"p010.nc": "3"}, err: fs.ErrNotExist},
		{url: listed + "/a/p{010,011}.nc", want: testfile.Tree{"p010.nc": "3"}, err: fs.ErrNotExist},
		{url: listed + "/*/p{009..020}.nc", want: testfile.Tree{"a/p009.nc": "2", "a/p010.nc": "3"}},
		{url: listed + "/{a..b}", recursive: true, want: files},
		{url: unlisted + "/{1..4000}/{1..4000}", err: fetch.ErrTooLarge},
		{url: unlisted + "/{0..99999999999999999999}", err: fetch.ErrTooLarge},
		{url: listed + "/{1..10001}*", err: fetch.ErrTooLarge},
	} {
		dir := t.TempDir()
		options := []fetch.Option{fetch.WithGlob(), fetch.WithDir(dir)}
		if c.recursive {
			options = append(options, fetch.WithRecursion())
		}
		_, err := tally(newClient(t, fetch.Config{}).DownloadAll(t.Context(), jobs(c.url), options...))
		wantError(t, err, c.err)
		c.want.Check(t, dir)
	}
}
