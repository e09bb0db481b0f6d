package digestfield

import (
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/coding"
)

// This file looks for signs that the bytes were changed after their digest was made.

// changeFields are added by services that unpack a file, or make an image smaller.
var changeFields = []string{"X-Guploader-Response-Body-Transformations", "Cf-Polished", "Cf-Resized", "Fastly-Io-Info"}

func (r Reply) admitsChange() bool {
	const transformationApplied = "214 "
	warns := slices.ContainsFunc(r.Header["Warning"], func(line string) bool { return strings.HasPrefix(line, transformationApplied) })
	return warns || slices.ContainsFunc(changeFields, func(name string) bool { return r.Header.Get(name) != "" })
}

// isAsStored reports whether the body is the object's stored bytes. Every store sends a length
// and a strong ETag, and a proxy that compresses or decompresses usually has to drop one of them.
func (r Reply) isAsStored() bool {
	stored := r.Header["X-Goog-Stored-Content-Encoding"]
	sameCoding := slices.Equal(coding.Applied(r.Header), coding.Applied(http.Header{"Content-Encoding": stored}))
	switch {
	case r.Size < 0, r.differsFrom("X-Goog-Stored-Content-Length"), stored != nil && !sameCoding:
		return false
	case r.Header.Get("X-Goog-Stored-Content-Length") != "":
		return true
	}
	packedOnDemand := r.isCoded() && r.variesByCoding() && stored == nil
	return !r.hasWeakTag() && !packedOnDemand
}

// mayBeRecoded reports whether a proxy may have changed the compression. It
// requires two signs, since an ordinary web server may show any one.
func (r Reply) mayBeRecoded() bool {
	mayBeStreamed := r.variesByCoding() || r.Size < 0
	return r.isCoded() && r.hasWeakTag() || (r.isCoded() || r.hasWeakTag()) && mayBeStreamed
}

func (r Reply) isCoded() bool { return len(coding.Applied(r.Header)) > 0 }

func (r Reply) hasWeakTag() bool {
	return strings.HasPrefix(strings.ToUpper(r.Header.Get("Etag")), "W/")
}

func (r Reply) variesByCoding() bool {
	_, varies := members(r.Header["Vary"])["accept-encoding"]
	return varies
}
