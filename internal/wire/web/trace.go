package web

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// harmless lists the fields whose values are logged. Any other could hold a secret.
const harmless = " Accept Accept-Encoding Accept-Ranges Age Cache-Control Connection Content-Encoding Content-Length" +
	" Content-Range Content-Type Date Etag Expect Expires If-Range Last-Modified Range Retry-After Server User-Agent Vary "

// trace logs a request and its response at debug level, with secrets masked.
func (c *Client) trace(resp *http.Response, req *schemes.Request, target *uri.URL) {
	ctx, logger := resp.Request.Context(), c.env.Logger
	if !logger.Enabled(ctx, slog.LevelDebug) {
		return
	}
	// Even a harmless field of the reply may echo a secret of the request.
	secrets := secretsOf(resp.Request, req, target)
	logger.DebugContext(ctx, "> "+resp.Request.Method+" "+secrets.Mask(target.Redacted()))
	traceHeader(ctx, logger, "> ", resp.Request.Header, secrets)
	logger.DebugContext(ctx, "< "+resp.Proto+" "+Refusal(resp.StatusCode).Message)
	traceHeader(ctx, logger, "< ", resp.Header, secrets)
}

// secretsOf returns the secrets of a request as it was sent to target: the caller's,
// and what signing added to the query.
func secretsOf(sent *http.Request, req *schemes.Request, target *uri.URL) secret.Set {
	carrier := req.URL
	if added := addedQuery(sent, target); added != "" {
		if both, err := target.Resolve("?" + req.URL.Query() + "&" + added); err == nil {
			carrier = both
		}
	}
	return secret.Of(carrier, req.Credential, sent.Header)
}

func traceHeader(ctx context.Context, logger *slog.Logger, direction string, header http.Header, secrets secret.Set) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := "***"
		if strings.Contains(harmless, " "+name+" ") {
			value = strings.Join(header[name], ", ")
		}
		logger.DebugContext(ctx, direction+secrets.Mask(http.CanonicalHeaderKey(name)+": "+value))
	}
}
