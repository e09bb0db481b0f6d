//go:build long

package main

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestPrintSizes(t *testing.T) {
	server, err := ftptest.Start(ftptest.Config{Root: testfile.Tree{"a": "1", "sub/b": "22"}.Write(t, t.TempDir())})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	t.Setenv("no_proxy", "*")
	var got strings.Builder
	if err := printSizes(t.Context(), &got, server.URL); err != nil || got.String() != "1 \"a\"\n2 \"sub/b\"\n" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}
