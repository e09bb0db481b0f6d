package hf

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/bucketlist"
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

var nextLink = lazyregexp.New(`(?i)<([^>]*)>[^<]*;\s*rel\s*=\s*"?next\b`)

func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	n, err := parseName(h.endpoint, req.URL)
	if err != nil {
		return nil, err
	}
	commit, err := h.pinCommit(ctx, req, n)
	if err != nil {
		return nil, err
	}
	u, err := pageURL(n.treeURL(commit), req)
	if err != nil {
		return nil, err
	}
	reply, err := h.Call(ctx, req, h.newCall(req, http.MethodGet, u).compose)
	if err != nil {
		return nil, err
	}
	items, err := readItems(reply.Body, n.root)
	if err != nil {
		return nil, err
	}
	cursor, hasMore := readCursor(reply.Header)
	listing := store.Listing(req, bucketlist.Page{Items: items, CutShort: hasMore && cursor == ""})
	listing.Next = cursor
	return listing, nil
}

func pageURL(tree *uri.URL, req *schemes.Request) (*uri.URL, error) {
	switch {
	case req.Cursor != "":
		return tree.Resolve("?" + req.Cursor)
	case req.Deep:
		return tree.WithParams(uri.Param{Name: "recursive", Value: "true"}), nil
	}
	return tree, nil
}

// readCursor keeps only the query of the link to the next page. A mirror passes on
// links to the hub itself, which must get neither the request nor the mirror's token.
func readCursor(header http.Header) (cursor string, hasMore bool) {
	match := nextLink().FindStringSubmatch(strings.Join(header["Link"], ","))
	if match == nil {
		return "", false
	}
	_, cursor, _ = strings.Cut(match[1], "?")
	return cursor, true
}

// entry is a file or a folder, as the hub lists it.
type entry struct {
	Type, Path, OID string
	Size            *int64
	// LFS is nil unless git holds only a pointer, of which OID is then the id.
	LFS *struct{ OID string }
}

// readItems starts each key with root.
func readItems(body []byte, root string) ([]bucketlist.Item, error) {
	var entries []entry
	err := json.Unmarshal(body, &entries)
	isListing := err == nil && entries != nil && !slices.ContainsFunc(entries, func(e entry) bool { return e.Path == "" })
	if !isListing {
		return nil, &schemes.StatusError{Message: "the hub's reply is not a listing"}
	}
	items := make([]bucketlist.Item, len(entries))
	for i, e := range entries {
		items[i] = e.item(root)
	}
	return items, nil
}

func (e entry) item(root string) bucketlist.Item {
	if e.Type == "directory" {
		return bucketlist.Item{Key: root + e.Path + "/", IsFolder: true}
	}
	id := digestfield.FromHubID(e.OID)
	if e.LFS != nil {
		id = digestfield.FromHubID(e.LFS.OID)
	}
	item := bucketlist.Item{Key: root + e.Path, Size: -1, Version: string(id), Digest: string(id)}
	if e.Size != nil {
		item.Size = *e.Size
	}
	return item
}
