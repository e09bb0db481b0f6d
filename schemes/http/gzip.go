package http

import (
	"maps"
	"net/http"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// isDecompressedByServer reports whether Google Cloud Storage has decompressed an object that it stores as gzip.
// It sends the stored bytes only to a client that accepts gzip.
func isDecompressedByServer(header http.Header, req *schemes.Request) bool {
	stored := strings.EqualFold(header.Get("X-Goog-Stored-Content-Encoding"), "gzip")
	sent := strings.EqualFold(header.Get("Content-Encoding"), "gzip")
	return stored && !sent && req.Header.Get("Accept-Encoding") == ""
}

func acceptingGzip(req *schemes.Request) *schemes.Request {
	again := *req
	again.Header = http.Header{}
	maps.Copy(again.Header, req.Header)
	again.Header.Set("Accept-Encoding", "gzip")
	return &again
}
