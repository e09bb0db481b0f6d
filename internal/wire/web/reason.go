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

// quoteReason adds the server's own explanation to a refusal, after the standard text of its status.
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
	// Mask again, since decoding may have exposed a secret, and do so before shortening cuts one in two.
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
		endsClause := rest == "" || strings.ContainsAny(rest[:1], ":.\r\n")
		isCodeAlone := opening == strconv.Itoa(code) && strings.HasPrefix(rest, " ")
		if endsClause || isCodeAlone {
			text = strings.TrimLeft(rest, ":.-\r\n ")
		}
	}
	return text
}
