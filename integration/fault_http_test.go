package integration

import (
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/fetch/fetch/internal/testkit/webtest"
)

const locationPrefix = "/release/%d/"

func (s *unreliableSite) serveHTTP(w http.ResponseWriter, r *http.Request) {
	file := s.find(r.URL.Path)
	if file != nil {
		file.ServeHTTP(w, r)
		return
	}
	o := s.listings.draw()
	o.injectFault(webtest.Folder(s.skeleton), s.noteBrokenListing)(w, r)
}

func (u *unreliable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o := u.draw()
	var location int
	_, err := fmt.Sscanf(r.URL.Path, locationPrefix, &location)
	if u.redirected && err != nil {
		redirectTo(fmt.Sprintf(locationPrefix, o.location)+path.Base(r.URL.Path))(w, r)
		return
	}
	o.moveTo(location)
	// Only a revalidation that is answered can show a rewrite.
	if r.Method == http.MethodHead && u.isTorn() {
		o.fault = noFault
	}
	o.injectFault(withoutFields(o.serveContent, "If-Range"), o.recordFault)(w, r)
}

func (o *openFile) serveContent(w http.ResponseWriter, r *http.Request) {
	if o.file.tagged {
		w.Header().Set("Etag", fmt.Sprintf(`"%d"`, o.stamp))
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", o.modTime(), o.reader())
}

// injectFault adds the request's fault to a handler, and calls onFault if that takes effect.
func (o *openFile) injectFault(handler http.HandlerFunc, onFault func()) http.HandlerFunc {
	noted := func(faulty http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			onFault()
			faulty(w, r)
		}
	}
	switch o.fault {
	case cut, stall:
		return func(w http.ResponseWriter, r *http.Request) {
			breakOff := func() { noted(o.breakOff)(w, r) }
			handler(webtest.After(w, o.at, breakOff), r)
		}
	case refusal:
		return noted(reply(500+o.at%4, nil))
	case ignoredRange:
		return ifAsked("Range", noted(withoutFields(handler, "Range")), handler)
	case shiftedRange:
		return ifAsked("Range", noted(withRange(handler, fmt.Sprintf("bytes=%d-", o.at))), handler)
	case silence:
		return noted(hangUp)
	case pageInstead:
		return noted(labelled("text/html", loginPage))
	case noContent:
		return noted(reply(http.StatusNoContent, nil))
	}
	return handler
}

func (o *openFile) breakOff(w http.ResponseWriter, r *http.Request) {
	o.stallUntil(r.Context().Done())
	hangUp(w, r)
}

// stallUntil waits only if the fault is a stall.
func (o *openFile) stallUntil(gone <-chan struct{}) {
	if o.fault != stall {
		return
	}
	select {
	case <-gone:
	case <-time.After(longestStall):
	}
}
