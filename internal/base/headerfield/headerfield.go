// Package headerfield reads the fields of a reply's header. Each reply is asked for some thirty, and most are absent.
package headerfield

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Get is [http.Header.Get] for a name that is in canonical form already, such as "Etag". Checking that costs more than the lookup.
func Get(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

type date struct {
	text string
	time time.Time
}

// lastDate is the Date that was parsed last. All the replies of one second have the same.
var lastDate atomic.Pointer[date]

// Date returns the time of a reply by its server's clock, if it gives one.
func Date(header http.Header) (_ time.Time, ok bool) {
	text := Get(header, "Date")
	if text == "" {
		return time.Time{}, false
	}
	if last := lastDate.Load(); last != nil && last.text == text {
		return last.time, true
	}
	parsed, err := http.ParseTime(text)
	if err == nil {
		lastDate.Store(&date{text, parsed})
	}
	return parsed, err == nil
}
