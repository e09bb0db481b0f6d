package fetch

import (
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/tree"
	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

// checkForOne refuses the options that ask for more, or less, than the one file
// at u. Those that would make no difference pass, so that a program can give
// the same options to a listing and to each file in it.
func (c call) checkForOne(u *uri.URL) error {
	const batchOnly = "%s applies only to a batch or a listing, and this call takes one file"
	path := filename.Segments(u)
	name := path[len(path)-1]
	switch {
	case c.treeSums != "":
		return fault.Invalid("a tree's checksum files apply only to a batch with recursion or a pattern")
	case c.recursive && name == "":
		return fault.Invalid(batchOnly, "recursion")
	case c.glob && hasPattern(u):
		return fault.Invalid(batchOnly, "a pattern")
	case c.links && (name == "" || htmlpage.IsPageName(name)):
		return fault.Invalid(batchOnly, "taking a page's links")
	case c.filter.RulesOut(name):
		return fault.Invalid("the patterns to include and exclude leave out %s", name)
	}
	return checkMailFragment(u)
}

func hasPattern(u *uri.URL) bool {
	_, pattern, err := tree.SplitGlob(u)
	return pattern != nil || err != nil
}

// checkMailFragment is here as well as in the handler, which sees no fragment.
func checkMailFragment(u *uri.URL) error {
	if u.Scheme() != "mailto" || !u.HasFragment() {
		return nil
	}
	_, err := mailto.Parse(u)
	return err
}

// checkUploadFragment refuses a "#" that would cut the name of an upload short.
func checkUploadFragment(u *uri.URL) error {
	sum, err := checksum.FromFragment(u)
	if !u.HasFragment() || !sum.IsZero() || err != nil {
		return err
	}
	spelling := "%23"
	if !u.HasQuery() && !strings.Contains(u.Fragment(), "=") { // either may hold a secret
		spelling = "%23, as in " + u.WithoutFragment().Redacted() + "%23" + strings.ReplaceAll(u.Fragment(), "#", "%23")
	}
	return fault.Invalid(`a "#" would cut the name short; write it as %s`, spelling)
}
