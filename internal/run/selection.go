package run

import (
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/walk"
)

// This file has the rules for choosing and naming files that the planners share.

// InShard reports that the file at path, below the target, belongs to the call's shard.
func InShard(o *options.Options, path string) bool {
	return o.Shards <= 1 || naming.Shard(path, o.Shards) == o.Shard
}

// EntersFolder reports that the depth leaves room for what the folder at path holds.
func EntersFolder(s *walk.Selection, path []string) bool { return s.Depth == 0 || len(path) < s.Depth }

// CopiesEmptyFolders reports that a folder is wanted for itself, and not just for the files that a pattern or an age chooses.
func CopiesEmptyFolders(s *walk.Selection) bool {
	return len(s.Filter.Include) == 0 && s.Period.IsZero()
}

// LocalNames returns the rules that turn the call's remote names into local ones.
func LocalNames(h remote.Handle) naming.Rules {
	return naming.Rules{Charset: h.Charset, KeepPath: h.Options.KeepPath}
}
