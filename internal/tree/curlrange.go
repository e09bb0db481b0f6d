package tree

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
)

// maxSpelt is the most values of a range that a message lists.
const maxSpelt = 26

// curlRanges also matches escapes and other classes, so as to step over them.
var curlRanges = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\.|\[(\d+|[a-zA-Z])-(\d+|[a-zA-Z])(?::(\d+))?\]|\[(?:\\.|[^\]])*\]`)
})

// refuseCurlRange catches curl's [1-10], which as a class matches only 0 and 1.
// One such as [0-9] means the same to both.
func refuseCurlRange(glob string) error {
	for _, match := range curlRanges().FindAllStringSubmatch(glob, -1) {
		first, last, step := match[1], match[2], match[3]
		if len(first) > 1 || len(last) > 1 || step != "" {
			return fault.Invalid("%s is a range as curl writes it, but in a pattern brackets match one character; list the values in braces, as in %s", match[0], inBraces(first, last, step))
		}
	}
	return nil
}

// inBraces spells a range as a pattern's alternatives.
func inBraces(first, last, step string) string {
	stride, _ := strconv.Atoi(cmp.Or(step, "1"))
	stride = max(stride, 1)
	from, fromErr := strconv.Atoi(first)
	to, toErr := strconv.Atoi(last)
	spell := func(n int) string { return fmt.Sprintf("%0*d", len(first), n) }
	if len(first) == 1 && len(last) == 1 {
		from, to = int(first[0]), int(last[0])
		spell = func(n int) string { return string(rune(n)) }
	} else if fromErr != nil || toErr != nil {
		to = -1
	}
	if to < from {
		return "{" + first + "," + last + "}"
	}
	steps := (to - from) / stride
	if steps >= maxSpelt {
		return fmt.Sprintf("{%s,%s,...,%s} with none left out", spell(from), spell(from+stride), spell(from+steps*stride))
	}
	var values []string
	for i := range steps + 1 {
		values = append(values, spell(from+i*stride))
	}
	return "{" + strings.Join(values, ",") + "}"
}
