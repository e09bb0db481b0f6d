package cli

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"strconv"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

// declaredRemedies reads the constants from their source, so that a new one
// cannot be left without a hint.
func declaredRemedies(t *testing.T) (remedies []fault.Remedy) {
	file, err := parser.ParseFile(token.NewFileSet(), "../base/fault/remedy.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok {
			continue
		}
		text, err := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
		if err != nil {
			t.Fatal(err)
		}
		remedies = append(remedies, fault.Remedy(text))
	}
	return remedies
}

func TestEveryRemedyBecomesItsHint(t *testing.T) {
	hints := map[fault.Remedy]string{}
	for _, row := range remedyHints {
		hints[row.remedy] = row.hint
	}
	remedies := declaredRemedies(t)
	if len(remedies) != len(remedyHints) {
		t.Errorf("there are %d remedies and %d hints", len(remedies), len(remedyHints))
	}
	a := advisor{flags: new(flags)}
	for _, remedy := range remedies {
		err := &fetch.Error{Op: "download", URL: "data:,", Err: fault.Mark(remedy, fault.New(fs.ErrExist, "the fact"))}
		got := a.explain(err)
		if got.Error() != err.Error()+"; "+hints[remedy] || !errors.Is(got, fs.ErrExist) {
			t.Errorf("%s: got %q", remedy, got)
		}
	}
}

func TestErrorWithoutARemedyGetsNoHint(t *testing.T) {
	a := advisor{flags: new(flags)}
	if got := a.explain(fault.New(fs.ErrExist, "the fact")); got.Error() != "the fact" {
		t.Errorf("got %q", got)
	}
}
