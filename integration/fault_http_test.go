package integration

import (
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/fetch/fetch/internal/testkit/webtest"
)

const placePrefix = "/release/%d/"

func (s *unreliableSite) serveHTTP(w http.ResponseWriter, r *http.Request) {
	file := s.find(r.URL.Path)
	if file != nil {
		file.ServeHTTP(w, r)
		return
	}
	o := s.listings.draw()
	o.spoil(webtest.Folder(s.skeleton), s.noteBrokenListing)(w, r)
}

func (u *unreliable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o := u.draw()
	var place int
	_, err := fmt.Sscanf(r.URL.Path, placePrefix, &place)
	if u.redirected && err != nil {
		redirectTo(fmt.Sprintf(placePrefix, o.place)+path.Base(r.URL.Path))(w, r)
		return
	}
	o.moveTo(place)
	// Only a second look that is answered can show a rewrite.
	if r.Method == http.MethodHead && u.isTorn() {
		o.fault = noFault
	}
	o.spoil(withoutFields(o.serveContent, "If-Range"), o.strike)(w, r)
}

func (o *opening) serveContent(w http.ResponseWriter, r *http.Request) {
	if o.file.tagged {
		w.Header().Set("Etag", fmt.Sprintf(`"%d"`, o.stamp))
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", o.modTime(), o.reader())
}

// spoil gives a handler the opening's fault, and calls struck if that takes effect.
func (o *opening) spoil(handler http.HandlerFunc, struck func()) http.HandlerFunc {
	noted := func(spoilt http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			struck()
			spoilt(w, r)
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

func (o *opening) breakOff(w http.ResponseWriter, r *http.Request) {
	o.stallUntil(r.Context().Done())
	hangUp(w, r)
}

// stallUntil waits only if the fault is a stall.
func (o *opening) stallUntil(gone <-chan struct{}) {
	if o.fault != stall {
		return
	}
	select {
	case <-gone:
	case <-time.After(longestStall):
	}
}
