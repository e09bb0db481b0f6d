package fetch

import (
	"testing"

	"github.com/fetch/fetch/internal/download"
)

// These types stand twice, since an alias would change the public ones.
func TestPublicValuesAreThoseOfPackageDownload(t *testing.T) {
	for public, inner := range map[IfExists]download.IfExists{
		Update: download.Update, Skip: download.Skip, Overwrite: download.Overwrite, Rename: download.Rename, Fail: download.Fail,
	} {
		if download.IfExists(public) != inner {
			t.Errorf("%s is %d there", public, inner)
		}
	}
	for public, inner := range map[Status]download.Status{
		Saved: download.Saved, Resumed: download.Resumed, Unchanged: download.Unchanged, Skipped: download.Skipped,
	} {
		if public != Status(inner) {
			t.Errorf("%s is %s there", public, inner)
		}
	}
}
