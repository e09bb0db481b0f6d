package http

import (
	"context"
	"net/http"

	"github.com/fetch/fetch/internal/format/indexpage"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
)

// List reads a folder's index page.
func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	resp, err := h.web.Do(ctx, req, web.Message{Method: http.MethodGet, Repeat: true})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNonAuthoritativeInfo {
		return nil, indexpage.NoIndex(req.URL, web.Refusal(resp.StatusCode).Message)
	}
	return indexpage.Read(req.URL, resp.Header, resp.Body, req.Alive)
}
