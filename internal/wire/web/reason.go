package web

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/printable"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/format/reason"
	"github.com/fetch/fetch/schemes"
)

// quoteReason puts the server's own words after the standard ones in a refusal.
func quoteReason(refusal error, resp *http.Response, body []byte, secrets secret.Set) {
	status, ok := errors.AsType[*schemes.StatusError](refusal)
	if !ok {
		return
	}
	page := secrets.Mask(coding.Text(body, resp.Header, errorBodyLimit))
	text := withoutStatus(reason.Of([]byte(page), resp.Header.Get("Content-Type")), resp.StatusCode)
	if text == "" {
		text = withoutStatus(resp.Status, resp.StatusCode)
	}
	// Decoding may have brought a secret to light, and cutting would hide it from the mask.
	text = printable.Line(reason.Shorten(secrets.Mask(text)))
	if text != "" {
		standard := Refusal(resp.StatusCode).Message
		status.Message = strings.Replace(status.Message, standard, standard+": "+text, 1)
	}
}

// withoutStatus drops an opening that only repeats the code and its standard words.
func withoutStatus(text string, code int) string {
	text = strings.TrimSpace(text)
	for _, opening := range []string{strconv.Itoa(code), http.StatusText(code)} {
		if len(text) < len(opening) || !strings.EqualFold(text[:len(opening)], opening) {
			continue
		}
		rest := text[len(opening):]
		if rest == "" || strings.ContainsAny(rest[:1], ":.\r\n") || opening == strconv.Itoa(code) && rest[0] == ' ' {
			text = strings.TrimLeft(rest, ":.-\r\n ")
		}
	}
	return text
}
