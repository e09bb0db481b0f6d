package http

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/schemes"
)

// harmless lists the fields whose values are logged. Any other could hold a secret.
const harmless = " Accept Accept-Encoding Accept-Ranges Age Cache-Control Connection Content-Encoding Content-Length" +
	" Content-Range Content-Type Date Etag Expect Expires If-Range Last-Modified Range Retry-After Server User-Agent Vary "

func (h *handler) trace(resp *http.Response, req *schemes.Request) {
	logger := h.env.Logger
	if !logger.Enabled(resp.Request.Context(), slog.LevelDebug) {
		return
	}
	// Even a harmless field of the reply may echo a secret of the request.
	secrets := secret.Of(req.URL, req.Credential, resp.Request.Header)
	logger.Debug("> " + resp.Request.Method + " " + secrets.Mask(req.URL.Redacted()))
	traceHeader(logger, "> ", resp.Request.Header, secrets)
	logger.Debug("< " + resp.Proto + " " + refusal(resp.StatusCode).Message)
	traceHeader(logger, "< ", resp.Header, secrets)
}

func traceHeader(logger *slog.Logger, direction string, header http.Header, secrets secret.Set) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := "***"
		if strings.Contains(harmless, " "+name+" ") {
			value = strings.Join(header[name], ", ")
		}
		logger.Debug(direction + secrets.Mask(http.CanonicalHeaderKey(name)+": "+value))
	}
}
