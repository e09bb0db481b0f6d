package reconcile

import (
	"strings"
	"testing"
	"time"

	"github.com/fetch/fetch/schemes"
)

func TestCompare(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	old, recent := now.AddDate(0, -1, 0), now.Add(-5*time.Hour)
	tag := func(digit string) string { return strings.Repeat(digit, 32) }
	for name, c := range map[string]struct {
		change func(*facts)
		want   result
	}{
		"one old time":           {func(*facts) {}, same},
		"one recent time":        {func(f *facts) { f.source.ModTime, f.target.ModTime = recent, recent }, unknown},
		"a later upload":         {func(f *facts) { f.target.ModTime = recent }, unknown},
		"another local time":     {func(f *facts) { f.target.ModTime, f.targetIsLocal = recent, true }, different},
		"a later inode":          {func(f *facts) { f.written = recent }, unknown},
		"an inode as old":        {func(f *facts) { f.written = old }, same},
		"a local copy":           {func(f *facts) { f.targetIsLocal = true }, unknown},
		"a rounded time":         {func(f *facts) { f.target.Approximate = true }, unknown},
		"noted as equal":         {func(f *facts) { f.target.ModTime, f.memory = recent, notedEqual }, same},
		"changed since its note": {func(f *facts) { f.memory = notedOtherwise }, unknown},
		"noted, but other sizes": {func(f *facts) { f.target.Size, f.memory = 6, notedEqual }, different},
		"noted, but for a check": {func(f *facts) { f.memory, f.needsContent = notedEqual, true }, unknown},
		"both empty":             {func(f *facts) { f.source.Size, f.target.Size, f.needsContent = 0, 0, true }, same},
		"other digests":          {func(f *facts) { f.source.Digest, f.target.Digest = "md5:"+tag("1"), "md5:"+tag("2") }, different},
		"one digest, for a check": {func(f *facts) {
			f.source.Digest, f.target.Digest, f.needsContent = "md5:"+tag("1"), "md5:"+tag("1"), true
		}, same},
		"a store's upload time": {func(f *facts) { f.targetIsStore = true }, unknown},
		"a store's kept time":   {func(f *facts) { f.targetIsStore, f.target.KeptTime = true, old }, same},
		"one tag in two stores": {func(f *facts) {
			f.sourceIsStore, f.targetIsStore, f.source.Version, f.target.Version = true, true, tag("1"), tag("1")
		}, same},
		"other tags in stores": {func(f *facts) {
			f.sourceIsStore, f.targetIsStore, f.source.Version, f.target.Version = true, true, tag("1"), tag("2")
		}, unknown},
	} {
		f := facts{source: schemes.Info{Size: 5, ModTime: old}, target: schemes.Info{Size: 5, ModTime: old}, now: now}
		if c.change(&f); compare(f) != c.want {
			t.Errorf("%s: got %d, want %d", name, compare(f), c.want)
		}
	}
}
