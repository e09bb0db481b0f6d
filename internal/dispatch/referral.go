package dispatch

import (
	"cmp"
	"time"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// waypoint is a URL, with what the redirects on the way said of it. A shortcut needs both.
type waypoint struct {
	url      *uri.URL
	referral referral
}

// referral is what redirects said of the bytes that they lead to.
type referral struct {
	digest string
	// version is that of the resource at owner, which is nil if none was named.
	version string
	owner   *uri.URL
}

// after adds what from said in a redirect. The word nearest to the caller stands.
func (r referral) after(from *uri.URL, redirect *schemes.RedirectError) referral {
	r.digest = cmp.Or(r.digest, redirect.Digest)
	if r.owner == nil && redirect.Version != "" {
		r.version, r.owner = redirect.Version, from
	}
	return r
}

// completeInfo adds what the client knows to what the handler said.
func (ex *Exchange) completeInfo() {
	info, told, found := &ex.Info, ex.referral, ex.url
	if len(coding.Applied(info.Header)) > 0 {
		told = referral{} // it is of the bytes in no coding
	}
	// A server may describe a file as empty until it is asked for the bytes.
	if info.Size != 0 || ex.Body != nil {
		info.Digest = cmp.Or(told.digest, info.Digest)
	}
	if told.owner != nil {
		info.Version, info.Name, info.ModTime = told.version, "", time.Time{}
		found, ex.Steady = told.owner, true
	}
	locate(info, found)
}
