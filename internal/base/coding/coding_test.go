package coding

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"
	"testing"
)

func compressed[W io.WriteCloser](text string, newWriter func(io.Writer) W) string {
	var b strings.Builder
	w := newWriter(&b)
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

func TestWhichCodingsAreDecoded(t *testing.T) {
	bare := func(w io.Writer) *flate.Writer {
		writer, _ := flate.NewWriter(w, flate.BestSpeed)
		return writer
	}
	for _, c := range []struct {
		coding, body string
		ok           bool
	}{
		{"UTF-8, none", "text", true},
		{"X-Gzip", compressed("text", gzip.NewWriter), true},
		{"deflate", compressed("text", zlib.NewWriter), true},
		{"deflate", compressed("text", bare), true},
		{"deflate, gzip", compressed(compressed("text", zlib.NewWriter), gzip.NewWriter), true},
		{"gzip", "text", false},
		{"br", "text", false},
		{strings.Repeat("gzip,", maxCodings+1), "text", false},
	} {
		header := http.Header{"Content-Encoding": {c.coding}}
		_, err := Decode(strings.NewReader(c.body), header)
		if text := Text([]byte(c.body), header, 3); (err == nil) != c.ok || (text == "tex") != c.ok {
			t.Errorf("%s: got %q, %v", c.coding, text, err)
		}
	}
}
