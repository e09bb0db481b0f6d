package hf

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"strconv"
	"time"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/digestfield"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// errMoved is shown only if the hub never stops redirecting.
var errMoved = fault.Mark(store.ErrResend, &schemes.StatusError{Message: "the hub keeps redirecting to itself", Kind: schemes.ErrTooLarge})

// call is one request, and the redirects within the hub that follow from it. It
// leaves any other redirect to the client, so the token goes to no other origin.
type call struct {
	method      string
	url         *uri.URL
	credentials store.Credentials
	// commit is that of the file, or empty for any other request.
	commit string

	// linked and linkedSize are what the redirects said of the file.
	linked     digest.Digest
	linkedSize string
}

func (h *handler) newCall(req *schemes.Request, method string, u *uri.URL) *call {
	return &call{method: method, url: u, credentials: h.credentials().For(req)}
}

func (c *call) compose() (web.Message, error) {
	return web.Message{Method: c.method, URL: c.url, Sign: c.credentials.Sign, ReadError: c.readError}, nil
}

func (c *call) readError(resp *http.Response, body []byte, standard error) error {
	redirect, isRedirect := errors.AsType[*schemes.RedirectError](standard)
	if !isRedirect {
		return refusal(resp, body, standard, c.credentials.Login)
	}
	if err := c.checkCommit(resp.Header); err != nil {
		return err
	}
	c.linked = cmp.Or(c.linked, digest.Digest(redirect.Digest))
	c.linkedSize = cmp.Or(c.linkedSize, resp.Header.Get("X-Linked-Size"))
	if redirect.Location.Origin() != c.url.Origin() {
		return nil
	}
	c.url = redirect.Location.WithoutUser().WithoutFragment()
	return errMoved
}

// checkCommit fails if the response is of another commit, as from a mirror that serves whichever it has.
func (c *call) checkCommit(header http.Header) error {
	served := header.Get("X-Repo-Commit")
	if isOtherCommit := c.commit != "" && commitID().MatchString(served) && served != c.commit; isOtherCommit {
		return fault.New(schemes.ErrChanged, "the hub gave the file of commit %.10s, and not of %.10s", served, c.commit)
	}
	return nil
}

// identify makes the hub's id of a file its version, as a listing does. So the
// file stays the same through commits that leave it alone.
func (c *call) identify(info *schemes.Info) {
	info.Name, info.ModTime = "", time.Time{}
	if len(coding.Applied(info.Header)) > 0 {
		info.Version = "" // its tag may be that of the bytes in no coding
		return
	}
	id := cmp.Or(c.linked, digestfield.OfHubFile(info.Header))
	if id != "" {
		info.Version, info.Digest = string(id), string(id)
	}
}

// annotateRedirect adds what the hub said of the file, if err is a redirect to the CDN.
func (c *call) annotateRedirect(err error) error {
	redirect, isRedirect := errors.AsType[*schemes.RedirectError](err)
	if !isRedirect {
		return err
	}
	return &schemes.RedirectError{Location: redirect.Location, Digest: string(c.linked), Version: string(c.linked)}
}

// describeFromRedirect describes the file from the hub's redirect err, which saves a
// request to the CDN. If that lacks the size or the digest, it returns the redirect.
func (c *call) describeFromRedirect(err error) (schemes.Info, error) {
	_, isRedirect := errors.AsType[*schemes.RedirectError](err)
	size, sizeErr := strconv.ParseUint(c.linkedSize, 10, 63)
	if describesFile := isRedirect && sizeErr == nil && c.linked != ""; !describesFile {
		return schemes.Info{}, c.annotateRedirect(err)
	}
	return schemes.Info{Size: int64(size), Version: string(c.linked), Digest: string(c.linked), Ranges: true}, nil
}

func refusal(resp *http.Response, body []byte, standard error, login store.Login) error {
	var stated struct{ Error string }
	_ = json.Unmarshal(body, &stated) // the status stands without it
	reason := store.Reason{Code: resp.Header.Get("X-Error-Code"), Message: cmp.Or(resp.Header.Get("X-Error-Message"), stated.Error)}
	return store.Refusal{Standard: standard, Reason: reason, Meaning: meaningOf(resp.StatusCode, reason.Code, login), Login: login}.Err()
}

// meaningOf classifies a refusal. The hub gives the same answer for a missing repository and a private one.
func meaningOf(status int, code string, login store.Login) store.Meaning {
	hasToken := login.Source != ""
	switch {
	case code == "GatedRepo":
		return store.Meaning{Kind: fs.ErrPermission, Advice: "accept the repository's terms on its page, and set a token of that account"}
	case code == "RepoNotFound" && hasToken:
		return store.Meaning{Kind: fs.ErrNotExist, Advice: "it may be private, and closed to the credentials from " + login.Source}
	case status == http.StatusUnauthorized && hasToken:
		return store.Meaning{Kind: schemes.ErrLogin}
	case status == http.StatusUnauthorized:
		return store.Meaning{Advice: "the repository is private, or does not exist"}
	}
	return store.Meaning{}
}
