package fetch

import (
	"testing"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/transfer"
)

// These types stand twice, since an alias would change the public ones.
func TestPublicValuesAreThoseOfPackageDownload(t *testing.T) {
	for public, inner := range map[IfExists]options.IfExists{
		Update: options.Update, Skip: options.Skip, Overwrite: options.Overwrite, Rename: options.Rename, Fail: options.Fail,
	} {
		if options.IfExists(public) != inner {
			t.Errorf("%s is %d there", public, inner)
		}
	}
	for public, inner := range map[Status]transfer.Status{
		Saved: transfer.Saved, Resumed: transfer.Resumed, Unchanged: transfer.Unchanged, Skipped: transfer.Skipped,
	} {
		if public != Status(inner) {
			t.Errorf("%s is %s there", public, inner)
		}
	}
}
