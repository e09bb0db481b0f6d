package archive_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// noise returns content that cannot be compressed, and that [tarOf] does not take for a link.
func noise(size int) string { return strings.ReplaceAll(string(testfile.Random(1, size)), ">", ".") }

// manyFiles returns members of many sizes and depths, and the tree that they make.
func manyFiles() (members []string, tree testfile.Tree) {
	tree = testfile.Tree{}
	for i := range 150 {
		name := strings.Repeat("d/", i%23%11) + fmt.Sprint("f", i)
		tree[name] = strings.Repeat(fmt.Sprint(i, " "), i*i*i%1009)
		if i%50 == 7 {
			tree[name] = noise(140_000 + i)
		}
		members = append(members, name+"="+tree[name])
	}
	return members, tree
}

func withCores(t *testing.T, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestManyMembersOnAnyNumberOfCores(t *testing.T) {
	members, tree := manyFiles()
	archives := [][]byte{zipOf(members...), xzInBlocks(members...)}
	for _, cores := range []int{1, 64} {
		withCores(t, cores)
		for _, content := range archives {
			u, url, dir := newUnpacker(t, archive.Unpacker{}), serve(t, content), t.TempDir()
			for _, want := range []fetch.Status{fetch.Saved, fetch.Unchanged} {
				if result, _ := u.Extract(t.Context(), url, dir); result.Status != want {
					t.Errorf("%d cores: got %+v; want %s", cores, result, want)
				}
			}
			tree.Check(t, dir)
		}
	}
}

func TestTheFirstFaultInTheArchiveIsReported(t *testing.T) {
	withCores(t, 8)
	members, _ := manyFiles()
	// Random bytes are stored as they are, so they can be found and changed.
	random := noise(130_000)
	damage := func(content []byte) []byte {
		content[bytes.Index(content, []byte(random[100_000:][:16]))] ^= 1
		return content
	}
	for name, pack := range map[string]func(...string) []byte{"zip": zipOf, "xz": xzInBlocks} {
		damaged, outside := []string{"damaged=" + random}, []string{"../outside=1"}
		for want, order := range map[error][]string{
			fetch.ErrChecksum: slices.Concat(members[:5], damaged, outside, members[5:]),
			fetch.ErrBlocked:  slices.Concat(members[:5], outside, damaged, members[5:]),
		} {
			dir, err := extract(t, archive.Unpacker{}, damage(pack(order...)))
			if !errors.Is(err, want) {
				t.Errorf("%s: got %v; want %v", name, err, want)
			}
			testfile.Tree{}.Check(t, dir)
		}
	}
}

func TestAWrongChecksumExplainsADamagedXZBlock(t *testing.T) {
	withCores(t, 8)
	content := xzInBlocks("a=" + noise(100_000))
	sum, _ := fetch.ParseChecksum(fmt.Sprintf("%x", sha256.Sum256(content)))
	content[20_000] ^= 1
	_, err := newUnpacker(t, archive.Unpacker{}).Extract(t.Context(), serve(t, content), t.TempDir(), fetch.WithChecksum(sum))
	if !errors.Is(err, fetch.ErrChecksum) || strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

// xzInBlocks returns a tar.xz. With the small dictionary of [xzOf], the writer corrupts blocks of noise.
func xzInBlocks(members ...string) []byte {
	return compressed(tarOf(members...), xz.WriterConfig{BlockSize: 30_000, DictCap: 64 << 10}.NewWriter)
}
