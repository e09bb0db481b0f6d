package walk

import (
	"regexp"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
)

// curlRanges matches a range as curl writes it. It also matches escapes and other classes, so that a search skips them.
var curlRanges = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\.|\[(\d+|[a-zA-Z])-(\d+|[a-zA-Z])(?::(\d+))?\]|\[(?:\\.|[^\]])*\]`)
})

// refuseCurlRange rejects curl's [1-10], which as a character class matches only 0
// and 1. It allows [0-9], which means the same to both.
func refuseCurlRange(glob string) error {
	for _, match := range curlRanges().FindAllStringSubmatch(glob, -1) {
		first, last, step := match[1], match[2], match[3]
		if isCurlOnly := len(first) > 1 || len(last) > 1 || step != ""; isCurlOnly {
			inBraces := "{" + strings.TrimSuffix(first+".."+last+".."+step, "..") + "}"
			return fault.Invalid("%s is a range as curl writes it, but in a pattern brackets match one character; write %s", match[0], inBraces)
		}
	}
	return nil
}
