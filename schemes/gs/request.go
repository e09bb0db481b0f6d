package gs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"html"
	"net/http"
	"unicode/utf8"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const pinName = "ifGenerationMatch"

// paramsOf returns the query by which the store checks a condition. Generation 0 stands for no object.
func paramsOf(condition web.Condition) []uri.Param {
	switch {
	case condition.Absent:
		return []uri.Param{{Name: pinName, Value: "0"}}
	case condition.Version != "":
		return []uri.Param{{Name: pinName, Value: condition.Version}}
	}
	return nil
}

// objectsURL returns that of the objects in u's bucket, below the path of an API, and u's key.
func (h *handler) objectsURL(u *uri.URL, api ...string) (objects *uri.URL, key string, err error) {
	name, err := store.Name(u)
	if err != nil {
		return nil, "", err
	}
	endpoint, err := store.ParseEndpoint("the endpoint of Google Cloud Storage", h.endpoint)
	if err != nil {
		return nil, "", err
	}
	return endpoint.Join(append(api, "storage", "v1", "b", name.Bucket, "o")...), name.Key, nil
}

func (h *handler) objectURL(u *uri.URL) (*uri.URL, error) {
	objects, key, err := h.objectsURL(u)
	if err = cmp.Or(err, checkKey(key)); err != nil {
		return nil, err
	}
	return objects.Join(key), nil
}

func checkKey(key string) error {
	switch {
	case key == "." || key == "..":
		return fault.Invalid("no object can be named %q", key)
	case !utf8.ValidString(key): // JSON would make another key of it
		return fault.Invalid("an object's name must be UTF-8")
	}
	return nil
}

func (h *handler) send(ctx context.Context, req *schemes.Request, m web.Message) (store.Reply, error) {
	return h.Call(ctx, req, h.compose(ctx, req, m))
}

// compose adds to m the credentials, and the reading of a refusal.
func (h *handler) compose(ctx context.Context, req *schemes.Request, m web.Message) store.Compose {
	return func() (web.Message, error) {
		credentials := h.credentials().For(req)
		m.Sign = credentials.Sign
		m.ReadError = func(resp *http.Response, body []byte, standard error) error {
			err := refusal(resp, body, standard, credentials.Login)
			if credentials.MachineMayHelp(ctx, resp) {
				return fault.Mark(store.ErrResend, err)
			}
			return err
		}
		return m, nil
	}
}

func refusal(resp *http.Response, body []byte, standard error, login store.Login) error {
	isPinned := resp.Request.Method == http.MethodGet && resp.Request.URL.Query().Has(pinName)
	r := store.Refusal{Standard: standard, Reason: readReason(resp, body), Login: login, Pinned: isPinned}
	if resp.StatusCode == http.StatusUnauthorized && login.Source != "" {
		r.Meaning.Kind = schemes.ErrLogin
	}
	return r.Err()
}

// readReason also takes plain text, in which a request for an object's bytes is refused.
func readReason(resp *http.Response, body []byte) store.Reason {
	var stated struct{ Error struct{ Message string } }
	if json.Unmarshal(body, &stated) == nil {
		return store.Reason{Message: stated.Error.Message}
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) || resp.Header.Get("Content-Encoding") != "" {
		return store.ReadXMLReason(body)
	}
	return store.Reason{Message: html.UnescapeString(string(body))}
}
