package web

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// statusError says what a status other than success means.
func statusError(resp *http.Response, u *uri.URL) error {
	code := resp.StatusCode
	err := Refusal(code)
	ranged := resp.Request.Header.Get("Range") != ""
	switch code {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return redirect(resp, u)
	case http.StatusNotFound, http.StatusGone:
		err.Kind = fs.ErrNotExist
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusUnavailableForLegalReasons:
		err.Kind = fs.ErrPermission
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		err.Kind = errors.ErrUnsupported
	case http.StatusBadRequest, http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable:
		if ranged {
			err.Kind = errors.ErrUnsupported
		}
	case http.StatusHTTPVersionNotSupported, http.StatusNetworkAuthenticationRequired, http.StatusInsufficientStorage:
	default:
		if code/100 == 5 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests {
			wait := retryAfter(resp.Header)
			if wait > 0 {
				err.Message += fmt.Sprintf("; the server asks for a wait of %s", wait)
			}
			busy := code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable
			return &schemes.TransientError{Err: err, RetryAfter: wait, Busy: busy}
		}
	}
	return err
}

// Refusal words a status. It uses the standard wording, since the server's
// could hold anything.
func Refusal(code int) *schemes.StatusError {
	return &schemes.StatusError{Code: code, Message: strings.TrimSpace(strconv.Itoa(code) + " " + http.StatusText(code))}
}

func redirect(resp *http.Response, u *uri.URL) error {
	err := Refusal(resp.StatusCode)
	locations := resp.Header[hiddenLocation] //nolint:staticcheck // not canonical on purpose
	switch {
	case len(locations) == 0 || locations[0] == "":
		err.Message += ", with no Location"
	case resp.Request.Method == http.MethodPut && resp.StatusCode < http.StatusTemporaryRedirect:
		// These turn a request into a GET, often of a login page.
		err.Message += ", which an upload does not follow"
	default:
		location, parseErr := u.Resolve(locations[0])
		if parseErr == nil {
			return &schemes.RedirectError{Location: location}
		}
		err.Message += ", with a bad Location: " + parseErr.Error()
	}
	return err
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	// On overflow this gives the largest value, which is the meaning too.
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return max(at.Sub(now), 0)
	}
	return max(time.Until(at).Round(time.Millisecond), 0)
}

// transportError says what a failure to get any response means. net/http
// tells several apart by their text alone.
func transportError(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // its text has the whole URL
	}
	text := err.Error()
	_, refused := errors.AsType[*schemes.StatusError](err)
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.New(schemes.ErrTLS, "the server does not speak TLS on this port; try http://")
	case refused, fault.IsTLS(err), fault.IsNetwork(err), errors.Is(err, fault.ErrBlocked):
		return err
	case strings.Contains(text, "headers exceeded"), strings.Contains(text, "header list"):
		return fault.New(schemes.ErrTooLarge, "the response's header is over the limit of %d bytes", maxHeader)
	case strings.Contains(text, "tls: "):
		return fault.Mark(schemes.ErrTLS, err)
	case strings.Contains(text, "transport connection broken"):
		// The rest of the text quotes the reply, which may echo a secret.
		return &schemes.StatusError{Message: "the reply is not valid HTTP"}
	}
	return &schemes.TransientError{Err: err}
}
