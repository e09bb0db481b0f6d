package archive_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestAZipAmongOtherBytes(t *testing.T) {
	script, program := []byte("#!/bin/sh\nexit\n"), slices.Concat([]byte("MZ"), testfile.Random(1, 300_000))
	one, zip64 := zipOf("x="), zipOfRecords(1, 1)
	for name, content := range map[string][]byte{
		"after a script":       slices.Concat(script, one),
		"after a program":      slices.Concat(program, one),
		"after zeros":          slices.Concat(make([]byte, 4096), one),
		"in one part":          slices.Concat([]byte("PK\x07\x08"), one),
		"a zip64":              slices.Concat(script, zip64),
		"before a signature":   slices.Concat(program, one, program[:9000]),
		"before long padding":  slices.Concat(one, make([]byte, 1<<20+5)),
		"with all of the same": slices.Concat(program, zip64, program[:9000], make([]byte, 512)),
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := extract(t, archive.Unpacker{}, content)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = newUnpacker(t, archive.Unpacker{}).SaveMember(t.Context(), serve(t, content), "x", dir+"/y")
			testfile.Tree{"x": "", "y": ""}.Check(t, dir)
		})
	}
}

func TestATarIsNotTakenForWhatItHolds(t *testing.T) {
	for _, name := range []string{"PK\x03\x04", "LZIP", "07070", "BZh91AY&SY"} {
		if err := listError(t, newUnpacker(t, archive.Unpacker{}), tarOf(name+"=1")); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	damaged := slices.Concat(entryOf('0', "a.zip", string(zipOf("x=1"))), tarOf())
	damaged[0] ^= 1
	if _, err := extract(t, archive.Unpacker{}, damaged); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a damaged header gave %v", err)
	}
	url := serve(t, gzipped(damaged)) + "/x.crate"
	if _, err := newUnpacker(t, archive.Unpacker{}).Extract(t.Context(), url, t.TempDir()); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("compressed, it gave %v", err)
	}
}

func TestAnInnerZipIsNotTakenForTheArchive(t *testing.T) {
	inner, zeros := zipOf("x=1"), make([]byte, 200_000)
	cutAfter := func(member []byte) []byte {
		outer := zipPacked(0, member, member)
		return outer[:bytes.Index(outer, member)+len(member)]
	}
	for name, c := range map[string]struct {
		content []byte
		want    error
	}{
		"a cut zip":         {cutAfter(inner), fetch.ErrChecksum},
		"with zeros":        {slices.Concat(cutAfter(inner), zeros), fetch.ErrChecksum},
		"in one part":       {slices.Concat([]byte("PK\x07\x08"), cutAfter(inner)), fetch.ErrChecksum},
		"around a zip64":    {cutAfter(zipOfRecords(1, 1)), fetch.ErrChecksum},
		"around no members": {cutAfter(zipOf()), fetch.ErrChecksum},
		"a disk image":      {slices.Concat(zeros[:32768], []byte("\x01CD001"), inner, zeros), errors.ErrUnsupported},
		"a script and tar":  {slices.Concat([]byte("#!/bin/sh\n"), entryOf('0', "a.jar", string(inner)), tarOf("b=1")), errors.ErrUnsupported},
		"only an empty zip": {zipOf(), nil},
	} {
		if _, err := extract(t, archive.Unpacker{}, c.content); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnEntryForTheTopFolder(t *testing.T) {
	for _, content := range [][]byte{zipOf("/", "x=1"), zipOf(`\`, "x=1"), tarOf("/", "x=1"), tarOf("/./", "x=1")} {
		dir, err := extract(t, archive.Unpacker{}, content)
		if err != nil {
			t.Fatal(err)
		}
		testfile.Tree{"x": "1"}.Check(t, dir)
	}
	if _, err := extract(t, archive.Unpacker{}, zipOf("/", "/x=1")); !errors.Is(err, fetch.ErrBlocked) {
		t.Errorf("an absolute path gave %v", err)
	}
}

func TestASolarisACLKeepsTheExtendedHeader(t *testing.T) {
	header, acl := entryOf('X', "header", "18 path=long-name\n9 size=1\n"), entryOf('A', "long", strings.Repeat("user::rw-,", 4))
	dir, _ := extract(t, archive.Unpacker{}, slices.Concat(header, acl, tarOf("long=1")))
	testfile.Tree{"long-name": "1"}.Check(t, dir)
}

func FuzzCopyMember(f *testing.F) {
	for _, content := range everyCodec() {
		f.Add(content)
	}
	for _, name := range []string{"methods.zip", "filters/chain.xz"} {
		f.Add(sample(f, name))
	}
	f.Add(slices.Concat([]byte("MZ"), zipOfRecords(1, 1)))
	client, _ := fetch.New(fetch.Config{Proxy: "direct"})
	defer client.Close()
	u, names := archive.Unpacker{Client: client, MaxSize: 1 << 20}, []string{"top/a", "x", "Deflate64", "LZMA", "XZ"}
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, name := range names {
			n, err := u.CopyMember(t.Context(), "data:;base64,"+base64.StdEncoding.EncodeToString(content), name, io.Discard)
			if err != nil && n > 0 || errors.Is(err, io.EOF) {
				t.Errorf("%s: got %d bytes, %v", name, n, err)
			}
		}
	})
}
