// Package schemetest checks that a handler which serves files keeps the contract
// of package schemes, by using it through a client as a program would.
//
//	schemetest.Suite{
//		Scheme:  "store",
//		Factory: store.Config{}.New,
//		Serve:   func(t *testing.T, dir string) string { return startServer(t, dir) },
//	}.Run(t)
package schemetest

import (
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
)

// Suite describes a handler, and the server behind it. Each optional ability is
// checked if the handler offers it. A folder has fewer than ten entries, so a
// handler that lists in pages should be given pages of two or three.
type Suite struct {
	// Serve makes the local folder dir available, and returns its URL. The
	// server stops when t ends.
	Serve func(t *testing.T, dir string) (url string)

	// Factory, if not nil, is registered as Scheme. A built-in scheme needs neither.
	// The suite sees a handler's traits, pages, copies, making of folders and setting of times only through Factory.
	Scheme  string
	Factory schemes.Factory

	// Config is the client's, for what the server needs, such as trusted roots.
	Config fetch.Config

	// NoRanges says that reading cannot start at an offset.
	NoRanges bool
	// NoTimes says that files have neither a version nor a time.
	NoTimes bool
	// NoUpload says that the server refuses to store, remove and rename, though
	// the handler offers to.
	NoUpload bool
	// TidiesKeys says that the server itself takes a//b, a/./b and a/../b for other
	// keys, as a gateway to a file system may.
	TidiesKeys bool

	// ListsBuckets says that the login may list the buckets, and TakesLinks that
	// it can sign links which the server accepts. Those checks need more than the rest.
	ListsBuckets, TakesLinks bool

	// Stored returns what the server holds under name, a path with slashes below the
	// URL that Serve gave. It is for a store that was only loaded from the folder.
	// If it is nil, the folder is read.
	Stored func(t *testing.T, name string) []byte
}

// Run runs the checks as subtests.
func (s Suite) Run(t *testing.T) {
	f := s.start(t)
	_, describes := f.handler.(schemes.Describer)
	_, showsPages := f.handler.(schemes.Lister)
	_, makesFolders := f.handler.(schemes.FolderMaker)
	_, copies := f.handler.(schemes.Copier)
	_, dates := f.handler.(schemes.Dater)
	_, listsBuckets := f.handler.(schemes.BucketLister)
	_, signs := f.handler.(schemes.Presigner)
	_, resumes := f.handler.(schemes.Resumer)
	for _, check := range []struct {
		name    string
		applies bool
		run     func(*testing.T)
	}{
		{"Open", true, f.open},
		{"Stat", true, f.stat},
		{"Missing", true, f.missing},
		{"Range", true, f.ranges},
		{"EarlyClose", true, f.earlyClose},
		{"Cancel", true, f.cancel},
		{"Concurrent", true, f.concurrent},
		{"Download", true, f.download},
		{"Segments", true, f.segments},
		{"Resume", true, f.resume},
		{"ReaderAt", true, f.readerAt},
		{"List", f.scheme.List, f.list},
		{"FS", f.scheme.List, f.fs},
		{"Mirror", f.scheme.List, f.mirror},
		{"Pages", showsPages, f.pages},
		{"Deep", showsPages, f.deep},
		{"Upload", f.uploads(), f.upload},
		{"FailedUpload", f.uploads(), f.failedUpload},
		{"Create", f.uploads(), f.create},
		{"StaleNotes", resumes && f.uploads(), f.staleNotes},
		{"Source", f.uploads(), f.source},
		{"Copy", copies && f.uploads(), f.copy},
		{"Buckets", listsBuckets && s.ListsBuckets, f.buckets},
		{"Presign", signs && s.TakesLinks, f.presign},
		{"Digest", true, f.digest},
		{"Traits", describes, f.steadyTraits},
		{"LiteralPaths", f.traits.LiteralPaths, f.literalPaths},
		{"LiteralUpload", f.traits.LiteralPaths && f.uploads(), f.literalUpload},
		{"NoFolders", f.traits.NoFolders && f.scheme.List, f.noFolders},
		{"Remove", f.scheme.Remove && !s.NoUpload, f.remove},
		{"RemoveAll", f.removesInBulk(), f.removeAll},
		{"Rename", f.scheme.Rename && !s.NoUpload, f.rename},
		{"MakeFolder", makesFolders && f.syncs(), f.makeFolder},
		{"SetModTime", dates && f.syncs(), f.setModTime},
	} {
		if check.applies {
			t.Run(check.name, check.run)
		}
	}
}
