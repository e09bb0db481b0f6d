package dispatch

import (
	"maps"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/base/fault"
)

// withField returns header with one more field, and does not change it.
func withField(header http.Header, name, value string) http.Header {
	return Overlaid(header, http.Header{name: {value}})
}

// Overlaid returns the fields of both, and changes neither. Those of above win.
func Overlaid(below, above http.Header) http.Header {
	if len(below) == 0 {
		return above
	}
	both := maps.Clone(below)
	maps.Copy(both, above)
	return both
}

// Header returns the fields that the caller and the settings give for the transfer's URL.
func (t *Transfer) Header() http.Header {
	return Overlaid(t.access.PublicHeader, t.logins.configured(t.URL).header)
}

// CheckField returns an error for a header field that a caller may not set.
func CheckField(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name), !httpguts.ValidHeaderFieldValue(value):
		return fault.Invalid("a header's name is one word, and its value one line")
	case strings.EqualFold(name, "Range"), strings.EqualFold(name, "If-Range"):
		return fault.Invalid("ranges have an option of their own, and cannot be set by a header")
	}
	return nil
}

// CheckedHeader applies [CheckField] to fields, and returns a copy with the names in canonical form.
func CheckedHeader(fields http.Header) (http.Header, error) {
	header := http.Header{}
	for name, values := range fields {
		for _, value := range values {
			if err := CheckField(name, value); err != nil {
				return nil, err
			}
			header.Add(name, value)
		}
	}
	return header, nil
}
