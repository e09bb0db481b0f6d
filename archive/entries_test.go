package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestAnEntryThatHoldsDataIsUnpackedOrFails(t *testing.T) {
	beside := func(entry []byte) []byte { return slices.Concat(entry, entryOf(tar.TypeCont, "x", "1"), tarOf()) }
	var volume bytes.Buffer
	w := tar.NewWriter(&volume)
	_ = w.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"GNU.volume.filename": "odd"}})
	_ = w.Flush()
	zipped := func(name string, mode fs.FileMode) []byte {
		var out bytes.Buffer
		w, header := zip.NewWriter(&out), &zip.FileHeader{Name: "odd!"}
		header.SetMode(mode | 0o644)
		member, _ := w.CreateHeader(header)
		_, _ = member.Write([]byte("data"))
		_ = w.Close()
		return bytes.ReplaceAll(out.Bytes(), []byte("odd!"), []byte(name)) // package zip writes no data for a folder
	}
	both, one := testfile.Tree{"odd": "data", "x": "1"}, testfile.Tree{"x": "1"}
	for name, c := range map[string]struct {
		content []byte
		want    testfile.Tree
		err     error
	}{
		"an unknown type":        {content: beside(entryOf('Z', "odd", "data")), want: both},
		"a label with data":      {content: beside(entryOf('V', "odd", "data")), want: both},
		"a label":                {content: beside(entryOf('V', "odd", "")), want: one},
		"a folder's index":       {content: beside(entryOf('D', "odd", "data")), want: one},
		"an ACL":                 {content: beside(entryOf('A', "odd", "data")), want: one},
		"attributes":             {content: beside(entryOf('E', "odd", "data")), want: one},
		"a file with no name":    {content: beside(entryOf(tar.TypeReg, ".", "data")), err: fetch.ErrBlocked},
		"a continuation":         {content: beside(entryOf('M', "odd", "data")), err: errors.ErrUnsupported},
		"a pax continuation":     {content: append(volume.Bytes(), beside(entryOf(tar.TypeReg, "odd", "data"))...), err: errors.ErrUnsupported},
		"much after the stream":  {content: slices.Concat(gzipped(tarOf("x=1")), []byte("?"), testfile.Random(1, 20_000)), err: fetch.ErrChecksum},
		"a zip made from a pipe": {content: zipped("pipe", fs.ModeNamedPipe), want: testfile.Tree{"pipe": "data"}},
		"a zip's folder by mode": {content: zipped("file", fs.ModeDir), want: testfile.Tree{"file": "data"}},
		"a zip's folder by name": {content: zipped("odd/", 0), err: fetch.ErrChecksum},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := extract(t, archive.Unpacker{}, c.content)
			if !errors.Is(err, c.err) {
				t.Errorf("got %v", err)
			}
			c.want.Check(t, dir)
		})
	}
}

func TestAContinuationLeavesTheOtherMembersWithinReach(t *testing.T) {
	url := serve(t, slices.Concat(entryOf('M', "rest", "data"), tarOf("x=1")))
	var got strings.Builder
	if _, err := newUnpacker(t, archive.Unpacker{}).CopyMember(t.Context(), url, "x", &got); err != nil || got.String() != "1" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}

func TestALongMemberWaitsForTheArchivesChecksum(t *testing.T) {
	testenv.Long(t)
	url := serve(t, gzipped(tarOf("x="+strings.Repeat("1", 33<<20), "y="+string(testfile.Random(1, 2<<20)))))
	wrong, _ := fetch.ParseChecksum(strings.Repeat("0", 64))
	var got bytes.Buffer
	_, err := newUnpacker(t, archive.Unpacker{}).CopyMember(t.Context(), url, "x", &got, fetch.WithChecksum(wrong))
	if !errors.Is(err, fetch.ErrChecksum) || got.Len() > 0 {
		t.Errorf("got %d bytes, %v", got.Len(), err)
	}
}
