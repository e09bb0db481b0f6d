package disk

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
)

// These can lead to a regular file, which the shell may be appending to.
var descriptorPaths = []string{"/dev/std", "/dev/fd/", "/proc/self/fd/"}

// IsStream reports a path that a rename must not replace, such as a device or a pipe.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return false
	}
	isDescriptor := slices.ContainsFunc(descriptorPaths, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
	return isDescriptor || !info.Mode().IsRegular()
}

// Pour appends content to such a path.
func Pour(path string, content io.WriterTo) (int64, error) {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 0, fault.Local(err)
	}
	defer out.Close()
	return content.WriteTo(out)
}
