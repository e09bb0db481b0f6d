// Package mailto reads mailto URLs (RFC 6068) and composes their messages, on
// go-message.
//
// Opening a mailto URL gives the message and never sends it. Sending is a call
// of its own, [Message.Send].
package mailto

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// Config configures the handler. The zero value works.
type Config struct {
	// From, if set, is the sender of every message. A URL cannot choose one.
	From string
}

// New is the [schemes.Factory] for mailto URLs.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	return handler{from: c.From, logger: env.Logger}, nil
}

type handler struct {
	from   string
	logger *slog.Logger
}

func (h handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	m, err := Parse(req.URL)
	if err != nil {
		return nil, err
	}
	if len(m.Ignored) > 0 {
		h.logger.WarnContext(ctx, "left out fields that a link may not set", "fields", strings.Join(m.Ignored, ", "))
	}
	m.From = h.from
	content, err := m.Compose()
	if err != nil {
		return nil, err
	}
	// The tag is weak: composed again, it is the same message with another date.
	tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256([]byte(h.from+req.URL.String())))
	return &schemes.Response{
		Info: schemes.Info{Name: "message.eml", Size: int64(len(content)), MediaType: "message/rfc822", Header: http.Header{"Etag": {tag}}},
		Body: io.NopCloser(bytes.NewReader(content)),
	}, nil
}
