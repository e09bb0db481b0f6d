package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testenv"
)

// A template can call any method by its name, so the linker would keep them all, and every start would be slower.
func TestTheCommandLinksNoTemplateEngine(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	path := filepath.Join(t.TempDir(), "fetch")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", path, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	binary, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(binary, []byte("cobra.(*Command).execute")) {
		t.Fatalf("the binary names no functions: %v", err)
	}
	if bytes.Contains(binary, []byte("text/template.(*state).evalField")) {
		t.Error("text/template is linked")
	}
}
