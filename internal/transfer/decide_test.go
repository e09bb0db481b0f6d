package transfer

import (
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/schemes"
)

func TestDecide(t *testing.T) {
	whyNotReplace := errors.New("protected")
	words := map[Action]string{Refuse: "refuse", CompareFirst: "compare", UpToDate: "keep", Skip: "leave", Replace: "replace", UseFreeName: "rename"}
	for name, c := range map[string]struct {
		existing Existing
		want     string // for Update, Skip, Overwrite, Rename and Fail
	}{
		"not compared":                {Existing{}, "compare leave replace rename refuse"},
		"the same":                    {Existing{Comparison: Same}, "keep leave replace rename refuse"},
		"different":                   {Existing{Comparison: Different}, "replace leave replace rename refuse"},
		"likely different":            {Existing{Comparison: LikelyDifferent}, "replace leave replace rename refuse"},
		"protected":                   {Existing{Comparison: Different, CannotReplace: whyNotReplace}, "refuse leave replace rename refuse"},
		"protected, likely different": {Existing{Comparison: LikelyDifferent, CannotReplace: whyNotReplace}, "compare leave replace rename refuse"},
		"protected, the same":         {Existing{Comparison: Same, CannotReplace: whyNotReplace}, "keep leave replace rename refuse"},
		"a folder":                    {Existing{IsDir: true, KeepIfEqual: true}, "refuse leave refuse rename refuse"},
		"kept if equal, not compared": {Existing{KeepIfEqual: true}, "compare compare compare compare compare"},
		"kept if equal, the same":     {Existing{KeepIfEqual: true, Comparison: Same}, "keep keep keep keep keep"},
		"kept if equal, different":    {Existing{KeepIfEqual: true, Comparison: Different}, "replace leave replace rename refuse"},
	} {
		var got []string
		for choice := options.Update; choice <= options.Fail; choice++ {
			action, err := Decide(choice, c.existing)
			if (action == Refuse) != (err != nil) {
				t.Errorf("%s: %s comes with %v", name, words[action], err)
			}
			got = append(got, words[action])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestCompareContentReadsNoMoreThanItMust(t *testing.T) {
	md5Of := func(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) }
	long := strings.Repeat("x", blockSize)
	for name, c := range map[string]struct {
		source, target string
		stated         schemes.Info // of the target
		targetErr      error
		want           Comparison
		wantReads      string
	}{
		"equal":              {source: long + "a", target: long + "a", want: Same, wantReads: "ts"},
		"a late difference":  {source: long + "a", target: long + "b", want: Different, wantReads: "ts"},
		"a longer target":    {source: long, target: long + "b", want: Different, wantReads: "ts"},
		"a digest":           {source: "a", stated: schemes.Info{Digest: "md5:" + md5Of("a")}, want: Same, wantReads: "s"},
		"another digest":     {source: "a", stated: schemes.Info{Digest: "md5:" + md5Of("b")}, want: Different, wantReads: "s"},
		"a tag like an MD5":  {source: "a", stated: schemes.Info{Version: md5Of("a")}, want: Same, wantReads: "s"},
		"an encrypted's tag": {source: "a", target: "a", stated: schemes.Info{Version: md5Of("b")}, want: Same, wantReads: "sts"},
		"a missing target":   {targetErr: fs.ErrNotExist, want: Different, wantReads: "t"},
		"a private target":   {targetErr: fs.ErrPermission, want: Unknown, wantReads: "t"},
	} {
		var reads string
		opener := func(letter, text string, err error) func() (io.ReadCloser, int64, error) {
			return func() (io.ReadCloser, int64, error) {
				reads += letter
				return io.NopCloser(strings.NewReader(text)), int64(len(text)), err
			}
		}
		got, err := CompareContent(t.Context(), Content{IsLocal: true, Open: opener("s", c.source, nil)}, Content{Info: c.stated, Open: opener("t", c.target, c.targetErr)})
		_, isTargetError := errors.AsType[*TargetError](err)
		if got != c.want || reads != c.wantReads || isTargetError != (c.want == Unknown) {
			t.Errorf("%s: got %d, %v, after the reads %q", name, got, err, reads)
		}
	}
}
