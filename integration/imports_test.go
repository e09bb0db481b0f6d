package integration

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testenv"
)

const module = "github.com/fetch/fetch"

func goList(t *testing.T, args ...string) string {
	t.Helper()
	testenv.Need(t, testenv.GoCommand)
	output, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	must(t, err)
	return strings.ReplaceAll(string(output), module, ".")
}

func TestRootLinksNeitherTheCommandNorSSHNorCodecs(t *testing.T) {
	linked := goList(t, "-deps", module)
	for library, want := range map[string]bool{
		"go-retryablehttp": true, "jlaffaye/ftp": true, "go-message": true,
		"aws": false, "oauth2": false, "wire/store": false, "openpgp": false, "minisign": false,
		"cobra": false, "mpb": false, "crypto/ssh": false, "klauspost": false, "/xz": false, "archive/": false, "\ntesting\n": false,
	} {
		if strings.Contains(linked, library) != want {
			t.Errorf("%s: want linked to be %t", library, want)
		}
	}
}
