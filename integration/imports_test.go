package integration

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/fetch/fetch"

func goList(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	must(t, err)
	return strings.ReplaceAll(string(output), module, ".")
}

// layer gives a package's height. A package imports none that is higher.
func layer(path string) int {
	for height, prefixes := range []string{
		"./uri$",
		"./schemes$",
		"./internal/fault$ ./internal/dial$ ./internal/filename$ ./internal/ftplist$ ./internal/htmlpage$ ./internal/inherit$ ./internal/secret$",
		"./schemes/data$ ./schemes/file$ ./schemes/ftp$ ./schemes/gopher$ ./schemes/http$ ./schemes/mailto$ ./schemes/sftp$",
	} {
		if strings.Contains(prefixes, path+"$") {
			return height
		}
	}
	switch {
	case path == ".":
		return 5
	case strings.HasPrefix(path, "./internal/") && path != "./internal/cli":
		return 4
	}
	return 6
}

func TestImportsRunOneWay(t *testing.T) {
	// These use the product as any importer could.
	limitedTo := map[string]string{
		"./schemes/sftp":       "",
		"./schemes/schemetest": "",
		"./internal/cli":       "./internal/fault ./internal/printable ./internal/textfile",
	}
	for line := range strings.Lines(goList(t, "-f", "{{.ImportPath}} {{join .Imports ` `}}", module+"/...")) {
		paths := strings.Fields(line)
		for _, path := range paths[1:] {
			allowed, limited := limitedTo[paths[0]]
			if path[0] == '.' && layer(path) > layer(paths[0]) || limited && strings.HasPrefix(path, "./internal/") && !strings.Contains(allowed, path) {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
}

func TestRootLinksNeitherTheCommandNorSSHNorCodecs(t *testing.T) {
	linked := goList(t, "-deps", module)
	for library, want := range map[string]bool{
		"go-retryablehttp": true, "jlaffaye/ftp": true, "go-message": true,
		"cobra": false, "mpb": false, "crypto/ssh": false, "klauspost": false, "ulikunitz": false, "archive/": false, "\ntesting\n": false,
	} {
		if strings.Contains(linked, library) != want {
			t.Errorf("%s: want linked to be %t", library, want)
		}
	}
}
