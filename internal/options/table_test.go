package options

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// publicOptions returns the names of the root package's functions that return an Option.
func publicOptions(t *testing.T) (names []string) {
	paths, _ := filepath.Glob("../../*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			f, ok := declaration.(*ast.FuncDecl)
			if !ok || !f.Name.IsExported() || f.Type.Results.NumFields() != 1 {
				continue
			}
			if types.ExprString(f.Type.Results.List[0].Type) == "Option" {
				names = append(names, f.Name.Name)
			}
		}
	}
	return names
}

func TestEveryOptionHasARow(t *testing.T) {
	public := publicOptions(t)
	for _, name := range public {
		if !slices.ContainsFunc(table, func(r row) bool { return r.name == name }) {
			t.Errorf("%s has no row", name)
		}
	}
	for _, r := range table {
		if !slices.Contains(public, r.name) {
			t.Errorf("the row %s is of no option", r.name)
		}
	}
}

func TestARowThatRefusesCanTellAndSayWhy(t *testing.T) {
	for _, r := range table {
		canRefuse := r.obeyedBy|r.ignoredBy != all || r.scope != either
		if canRefuse && (r.isGiven == nil || r.noun == "") {
			t.Errorf("%s cannot be refused", r.name)
		}
		if r.obeyedBy == 0 || r.isGiven != nil && r.isGiven(new(Options)) {
			t.Errorf("%s is never obeyed, or always given", r.name)
		}
	}
	for op := Op(1); op < all; op <<= 1 {
		if opNouns[op] == "" {
			t.Errorf("the operation %b has no noun", op)
		}
	}
}

func TestAnOptionIsTakenOnlyWhereItApplies(t *testing.T) {
	type option = func(*Options)
	shard := func(o *Options) { o.Shards = 2 }
	mirror := func(o *Options) { o.Mirrors = []string{"ftp://host/f"} }
	locked := func(o *Options) { o.Locked = true }
	move, remove := func(o *Options) { o.Move = true }, func(o *Options) { o.Delete = true }
	for name, c := range map[string]struct {
		op          Op
		call, job   []option
		wantRefusal string
	}{
		"obeyed":                   {op: OpSync, call: []option{shard}},
		"ignored":                  {op: OpStat, call: []option{shard}},
		"refused":                  {op: OpCopy, call: []option{shard}, wantRefusal: "a shard does not apply to a copy"},
		"a job's, in a job":        {op: OpDownloadAll, job: []option{mirror}},
		"a job's, in a batch":      {op: OpDownloadAll, call: []option{mirror}, wantRefusal: "give it to that file's job"},
		"a batch's, in a job":      {op: OpDownloadAll, job: []option{locked}, wantRefusal: "not for one job"},
		"a batch's, beside a job":  {op: OpDownloadAll, call: []option{locked}, job: []option{mirror}},
		"another call's, in a job": {op: OpLock, job: []option{move}, wantRefusal: "does not apply to a lock"},
		"two that conflict":        {op: OpSync, call: []option{move, remove}, wantRefusal: "would delete the copies"},
	} {
		_, err := New(c.op, c.call)
		if c.job != nil && err == nil {
			_, err = NewForJob(c.op, c.call, c.job)
		}
		isRefused := errors.Is(err, fs.ErrInvalid) && strings.Contains(err.Error(), c.wantRefusal)
		if isRefused != (c.wantRefusal != "") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
