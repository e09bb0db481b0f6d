//go:build linux

package main

import (
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/hubtest"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

var installed = flag.String("installed", "", "a folder with the fetch that is to run the examples")

var (
	codeBlock  = regexp.MustCompile("(?ms)^```(sh|console|toml|go)\n(.*?)^```$")
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	promptLine = regexp.MustCompile(`(?m)^\$ (.*)\n`)
)

// manual returns the text of each page, by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"../../*.md", "../../docs/*.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			pages[path] = string(text)
		}
	}
	if !codeBlock.MatchString(pages["../../README.md"]) {
		t.Fatal("the README shows no code")
	}
	return pages
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(match[1], filepath.Base(path)))
			heading := "# " + strings.ReplaceAll(match[2], "-", " ") + "\n"
			if _, err := os.Stat(target); err != nil || match[2] != "" && !strings.Contains(strings.ToLower(pages[target]), heading) {
				t.Errorf("%s: %s is a dead link", path, match[0])
			}
		}
	}
}

// example is a block of code in the manual. Its name is its page and its number there.
type example struct{ name, language, code string }

// TestManualExamples runs each block in a new folder. It must succeed, and
// print what the page says that it prints.
func TestManualExamples(t *testing.T) {
	site, env := startExampleSite(t)
	var examples []example
	for path, text := range manual(t) {
		for i, match := range codeBlock.FindAllStringSubmatch(text, -1) {
			examples = append(examples, example{fmt.Sprint(filepath.Base(path), "_", i+1), match[1], site.Replace(match[2])})
		}
	}
	goProgram := compile(t, examples)
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			cmd, want := e.command(t, goProgram)
			cmd.Dir, cmd.Env = t.TempDir(), env
			testfile.Tree{
				"urls.txt":       site.Replace("https://example.org/a.iso\nftp://example.org/pub/a.txt\n"),
				"known-good.iso": iso, "report.pdf": "%PDF", "docs/README": "read me",
			}.Write(t, cmd.Dir)
			var stderr strings.Builder
			cmd.Stderr = &stderr
			if got, err := cmd.Output(); err != nil || want != "" && string(got) != want {
				t.Errorf("%s\ngave %v, and printed:\n%s%s", e.code, err, got, &stderr)
			}
		})
	}
}

// command returns the command that runs the block, and its output if the block shows that.
func (e example) command(t *testing.T, goProgram string) (cmd *exec.Cmd, output string) {
	t.Helper()
	code := e.code
	switch e.language {
	case "go":
		_, output, _ = strings.Cut(code, "// Output: ")
		return exec.CommandContext(t.Context(), goProgram, e.name), strings.ReplaceAll(output, "\n// ", "\n")
	case "toml":
		code = "fetch --config <(cat <<'END'\n" + code + "END\n) data:,x"
	case "console":
		code, output = promptLine.FindStringSubmatch(code)[1], promptLine.ReplaceAllString(code, "")
	}
	if _, err := exec.LookPath("parallel"); err != nil && strings.HasPrefix(code, "parallel ") {
		testenv.Missing(t, "GNU parallel is not installed")
	}
	return exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", code), output
}

// examplesMain is the main file of the program that holds every Go block. It runs the one that its argument names.
const examplesMain = `package main
import ("context"; "log"; "os"; "github.com/fetch/fetch")
var examples = map[string]func(){}
func main() { examples[os.Args[1]]() }
func runFragment(run func(context.Context, *fetch.Client) error) {
	client, err := fetch.New(fetch.Config{})
	if err == nil { err = run(context.Background(), client) }
	if err != nil { log.Fatal(err) }
}`

// fragmentProgram makes a program of a block that is only the body of a function.
const fragmentProgram = `package main
import ("context"; "github.com/fetch/fetch"; %s)
func main() {
runFragment(func(ctx context.Context, client *fetch.Client) error {
%s
return nil
})
}`

var fragmentImports = []string{
	"archive/zip", "compress/gzip", "encoding/csv", "errors", "fmt", "io", "net/http", "os", "slices", "strings", "testing/fstest",
	"github.com/fetch/fetch/schemes/iofs", "github.com/fetch/fetch/schemes/mem",
	"github.com/fetch/fetch/schemes/sftp",
	"github.com/fetch/fetch/schemes/s3", "github.com/fetch/fetch/uri",
}

// asProgram returns a Go block as the source of a whole program.
func asProgram(code string) string {
	if strings.HasPrefix(code, "package ") {
		return code
	}
	var imports strings.Builder
	for _, path := range fragmentImports {
		if regexp.MustCompile(`\b` + filepath.Base(path) + `\.[A-Z]`).MatchString(code) {
			fmt.Fprintf(&imports, "%q;", path)
		}
	}
	return fmt.Sprintf(fragmentProgram, &imports, code)
}

// compile builds all the Go blocks into one program, since linking is slow.
// Each has a file of its own, and so must have the right imports.
func compile(t *testing.T, examples []example) (binary string) {
	t.Helper()
	files := testfile.Tree{"main.go": examplesMain}
	for i, e := range examples {
		if e.language == "go" {
			renamedMain := fmt.Sprintf("func init() { examples[%q] = main%d }; func main%[2]d()", e.name, i)
			files[e.name+".go"] = strings.Replace(asProgram(e.code), "func main()", renamedMain, 1)
		}
	}
	dir := files.Write(t, t.TempDir())
	binary = filepath.Join(dir, "examples")
	args := []string{"build", "-ldflags=-s", "-o", binary}
	for name := range files {
		args = append(args, filepath.Join(dir, name))
	}
	if out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}

var iso = strings.Repeat("a disk image\n", 100)

// startExampleSite serves the files that the manual names. It returns what
// points a block at them, and the environment in which to run it.
func startExampleSite(t *testing.T) (*strings.Replacer, []string) {
	t.Helper()
	root, content, home := t.TempDir(), t.TempDir(), t.TempDir()
	testfile.Tree{"docs/README": "read me"}.Write(t, content)
	zipped, zipErr := archiveOf(content, "big.zip")
	tarred, tarErr := archiveOf(content, "tool.tar.gz")
	ftp, ftpErr := ftptest.Start(ftptest.Config{Root: root})
	if err := cmp.Or(zipErr, tarErr, ftpErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ftp.Close)
	testfile.Tree{
		"a.iso": iso, "hello.txt": "hello", "big.zip": zipped, "tool.tar.gz": tarred,
		"SHA256SUMS": fmt.Sprintf("%x  tool.tar.gz\n", sha256.Sum256([]byte(tarred))),
		"pub/a.txt":  "a", "pub/more/b.txt": "b", "incoming/old": "old",
		"papers.html": `<html><a href="one.pdf">One</a>`, "one.pdf": "%PDF",
		"genomes/a/a_genomic.fna.gz": "ACGT", "genomes/a/md5checksums.txt": fmt.Sprintf("%x  ./a_genomic.fna.gz\n", md5.Sum([]byte("ACGT"))),
	}.Write(t, root)
	ssh := sftptest.Start(t, root)
	keys := testfile.Read(t, ssh.Dir)
	testfile.Tree{"ca.pem": string(testcert.Get().CertPEM), ".ssh/id_ed25519": keys["key"], ".ssh/known_hosts": keys["known_hosts"]}.Write(t, home)

	site := strings.NewReplacer(
		"https://example.org", webtest.StartTLS(t, webtest.Folder(root)).URL,
		"sftp://ann@example.org", "sftp://ann@"+ssh.Addr,
		"ftp://example.org", "ftp://"+ftp.Addr)
	bucket := s3test.Start(t, s3test.Config{Bucket: "bucket"})
	bucket.Load(map[string]string{"pub/a.txt": "a", "pub/more/b.txt": "b"})
	hub := hubtest.Start(t)
	hub.Commit("openai-community/gpt2", "main", testfile.Tree{"config.json": "{}", "model.safetensors": "weights"})
	hub.Commit("datasets/stanfordnlp/imdb", "refs/convert/parquet", testfile.Tree{"train.parquet": "rows"})
	return site, slices.Concat(testenv.NoCloudVariables, []string{
		"AWS_ENDPOINT_URL=" + bucket.URL, "AWS_ACCESS_KEY_ID=" + s3test.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3test.SecretKey,
		"HF_ENDPOINT=" + hub.URL, "PATH=" + strings.TrimPrefix(*installed+":"+os.Getenv("PATH"), ":"),
		"ANN_KEY=" + keys["key"], "ANN_HOST_KEY=" + keys["known_hosts"],
		"HOME=" + home, "SSL_CERT_FILE=" + filepath.Join(home, "ca.pem"), "GORACE=atexit_sleep_ms=0",
		// A host that was not replaced reaches a closed port, and not the network.
		"all_proxy=socks5://127.0.0.1:1", "no_proxy=127.0.0.1",
	})
}
