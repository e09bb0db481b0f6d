package integration

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pkg/xattr"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

const accessACL, defaultACL = "system.posix_acl_access", "system.posix_acl_default"

// aclForOneUser lets the owner and one other user read and write, and not the group.
func aclForOneUser() []byte {
	const noID = 0xffffffff
	list := []byte{2, 0, 0, 0}
	for _, entry := range [][3]uint32{{0x01, 6, noID}, {0x02, 6, uint32(os.Getuid())}, {0x04, 0, noID}, {0x10, 6, noID}, {0x20, 0, noID}} {
		list = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(list, entry[0]|entry[1]<<16), entry[2])
	}
	return list
}

func setACL(t *testing.T, path, kind string) {
	if err := xattr.Set(path, kind, aclForOneUser()); err != nil {
		t.Skip("the temporary folder has no ACLs: ", err)
	}
}

func TestAReplacementHasTheOldFilesACLAndNoOther(t *testing.T) {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	must(t, w.WriteHeader(&tar.Header{Name: "f", Mode: 0o666, Size: 3}))
	_, _ = w.Write([]byte("new"))
	must(t, w.Close())
	source := "file://" + testfile.Tree{"f": "new", "a.tar": packed.String()}.Write(t, t.TempDir())
	client := newClient(t, fetch.Config{CacheDir: t.TempDir()})
	for name, replace := range map[string]func(dir string) error{
		"download": func(dir string) error {
			_, err := client.Download(t.Context(), source+"/f", filepath.Join(dir, "f"))
			return err
		},
		"upload": func(dir string) error {
			_, err := client.Upload(t.Context(), "file://"+dir+"/f", strings.NewReader("new"))
			return err
		},
		"sync": func(dir string) error {
			_, err := tally(client.Sync(t.Context(), source, dir, fetch.WithInclude("f")))
			return err
		},
		"extract": func(dir string) error {
			_, err := archive.Unpacker{Client: client}.Extract(t.Context(), source+"/a.tar", dir, fetch.WithIfExists(fetch.Overwrite))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			for kind, holder := range map[string]string{accessACL: "f", defaultACL: "."} {
				dir := modes{"f": 0o640}.set(t, testfile.Tree{"f": "older"}.Write(t, t.TempDir()))
				setACL(t, filepath.Join(dir, holder), kind)
				modes{"f": 0o640}.set(t, dir)
				before, _ := xattr.Get(filepath.Join(dir, "f"), accessACL)
				must(t, replace(dir))
				testfile.Tree{"f": "new"}.Check(t, dir)
				modes{"f": 0o640}.check(t, dir)
				if after, _ := xattr.Get(filepath.Join(dir, "f"), accessACL); !bytes.Equal(before, after) {
					t.Errorf("with %s, the ACL %x became %x", kind, before, after)
				}
			}
		})
	}
}

func TestTheMaskOfASourcesACLIsNoRightOfTheCopysGroup(t *testing.T) {
	source, target := testfile.Tree{"f": "f"}.Write(t, t.TempDir()), t.TempDir()
	setACL(t, filepath.Join(source, "f"), accessACL)
	_, err := newClient(t, fetch.Config{}).Copy(t.Context(), "file://"+source+"/f", "file://"+target+"/")
	must(t, err)
	file, err := os.Open(filepath.Join(source, "f"))
	must(t, err)
	defer file.Close()
	_, err = newClient(t, fetch.Config{}).Upload(t.Context(), "file://"+target+"/uploaded", file)
	must(t, err)
	modes{"f": 0o600, "uploaded": 0o600}.check(t, target)
}

func TestALockFileKeepsItsACL(t *testing.T) {
	dir := testfile.Tree{"fetch.lock": "# fetch lock 1\n", "f": "f"}.Write(t, t.TempDir())
	lock := filepath.Join(dir, "fetch.lock")
	setACL(t, lock, accessACL)
	before, _ := xattr.Get(lock, accessACL)
	_, err := tally(newClient(t, fetch.Config{}).Lock(t.Context(), lock, jobs("file://"+dir+"/f")))
	must(t, err)
	if after, _ := xattr.Get(lock, accessACL); !bytes.Equal(before, after) {
		t.Errorf("the ACL %x became %x", before, after)
	}
}
