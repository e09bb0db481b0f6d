package walk

import (
	"regexp"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
)

// curlRanges also matches escapes and other classes, so as to step over them.
var curlRanges = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\.|\[(\d+|[a-zA-Z])-(\d+|[a-zA-Z])(?::(\d+))?\]|\[(?:\\.|[^\]])*\]`)
})

// refuseCurlRange catches curl's [1-10], which as a class matches only 0 and 1.
// One such as [0-9] means the same to both.
func refuseCurlRange(glob string) error {
	for _, match := range curlRanges().FindAllStringSubmatch(glob, -1) {
		first, last, step := match[1], match[2], match[3]
		isCurlOnly := len(first) > 1 || len(last) > 1 || step != ""
		if isCurlOnly {
			return fault.Invalid("%s is a range as curl writes it, but in a pattern brackets match one character; write %s", match[0], inBraces(first, last, step))
		}
	}
	return nil
}

// inBraces spells a range as a count.
func inBraces(first, last, step string) string {
	return "{" + strings.TrimSuffix(first+".."+last+".."+step, "..") + "}"
}
