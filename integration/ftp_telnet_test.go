//go:build linux

package integration

import (
	"errors"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/uri"
)

// rewriting is a server that replaces those pairs of strings in each command.
func rewriting(pairs ...string) func(*testing.T, string) (*fetch.Client, string) {
	replacer := strings.NewReplacer(pairs...)
	return func(t *testing.T, dir string) (*fetch.Client, string) {
		return newClient(t, fetch.Config{}), startFTP(t, nil, ftptest.Config{Root: dir, Script: func(s *ftptest.Session, verb, argument string) bool {
			s.Handle(replacer.Replace(verb), replacer.Replace(argument))
			return true
		}}).URL
	}
}

func TestAnFTPNameWithTheByte255ReachesNoOtherFile(t *testing.T) {
	const one, two, command = "a\xffb", "a\xff\xffb", "a\xff\xf4b"
	for name, c := range map[string]struct {
		serve   func(*testing.T, string) (*fetch.Client, string)
		reaches []string
	}{
		"no Telnet":      {rewriting(), []string{one, command}},
		"Telnet":         {rewriting("\xff\xff", "\xff", "\xff\xf4", "", "\xff\xf1", ""), []string{one, two, command}},
		"only doubling":  {rewriting("\xff\xff", "\xff"), []string{one, command}},
		"a lone one cut": {rewriting("\xff\xff", "\xff", "\xff", ""), []string{one, two, command}},
		"every one cut":  {rewriting("\xff", ""), nil},
		"vsftpd":         {uploadSites["vsftpd"].serve, []string{one, command}},
		"pure-ftpd":      {uploadSites["pure-ftpd"].serve, []string{one, command}},
		"proftpd":        {uploadSites["proftpd"].serve, []string{one, two, command}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := testfile.Tree{"ab": "none", one: "one", two: "two", command: "command", "a\xff\xff\xff\xffb": "four"}
			dir := files.Write(t, t.TempDir())
			client, url := c.serve(t, dir)
			for _, file := range c.reaches {
				wantContent(t, client, url+uri.Escape(file), []byte(files[file]))
			}
			for _, file := range []string{one, two, command} {
				_, err := client.Upload(t.Context(), url+uri.Escape(file), strings.NewReader("new "+files[file]))
				if err == nil {
					files[file] = "new " + files[file]
				} else if !errors.Is(err, errors.ErrUnsupported) {
					t.Errorf("%q: %v", file, err)
				}
			}
			files.Check(t, dir)
		})
	}
}
