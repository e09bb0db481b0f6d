//go:build long

package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestPrintMember(t *testing.T) {
	var content bytes.Buffer
	w := zip.NewWriter(&content)
	if err := errors.Join(w.AddFS(fstest.MapFS{"big": {Data: testfile.Random(1, 1<<20)}, "docs/a": {Data: []byte("hello")}}), w.Close()); err != nil {
		t.Fatal(err)
	}
	t.Setenv("no_proxy", "*")
	var got strings.Builder
	if err := printMember(t.Context(), &got, webtest.Start(t, webtest.Content(content.Bytes(), `"1"`)).URL, "docs/a"); err != nil || got.String() != "hello" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}
