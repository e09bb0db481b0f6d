//go:build unix

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes/sftp"
)

func TestAFileFromTheCacheHasItsSourcesMode(t *testing.T) {
	useUsualUmask(t)
	server, cache, target := sftptest.Start(t, t.TempDir()), t.TempDir(), t.TempDir()
	source := modes{"tool": 0o775}.set(t, testfile.Tree{"tool": "x"}.Write(t, t.TempDir()))
	registry := fetch.NewRegistry()
	must(t, registry.Register("sftp", sftp.Config{Dir: server.Dir, NoAgent: true}.New))
	client := newClient(t, fetch.Config{Registry: registry, CacheDir: cache})
	save := func(name string) {
		url := "sftp://ann:secret@" + server.Addr + source + "/tool"
		result, err := client.Download(t.Context(), url, filepath.Join(target, name), fetch.WithChecksum(sha256Of([]byte("x"))))
		if err != nil || (result.ServedBy == "cache") == (name == "first") {
			t.Fatalf("%s was served by %q, %v", name, result.ServedBy, err)
		}
	}
	save("first")
	save("cached")

	notes, _ := filepath.Glob(cache + "/urls/*/*")
	for _, path := range notes {
		note, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, regexp.MustCompile(`,"mode":\d+`).ReplaceAll(note, nil), 0o600))
	}
	save("by an older note")
	modes{"first": 0o755, "cached": 0o755, "by an older note": 0o600}.check(t, target)
}
