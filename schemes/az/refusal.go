package az

import (
	"cmp"
	"encoding/xml"
	"io/fs"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

var meanings = map[string]store.Meaning{
	"AuthenticationFailed":      {Kind: schemes.ErrLogin},
	"InvalidAuthenticationInfo": {Kind: schemes.ErrLogin},
	"PublicAccessNotPermitted":  {Kind: fs.ErrPermission},
	"BlobArchived":              {Kind: store.ErrUnavailable, Advice: "the blob is archived, and must be rehydrated first"},
	"BlobAlreadyExists":         {Kind: fs.ErrExist},
	"DirectoryIsNotEmpty":       {Kind: fs.ErrExist},
	"InvalidBlobOrBlock":        {Advice: "another tool's unfinished upload may be in the way; putting a small file there clears it"},
	"Md5Mismatch":               {Transient: true},
}

func (c call) refusal(resp *http.Response, body []byte, standard error, login store.Login) error {
	reason := store.ReadXMLReason(body)
	reason.Code = cmp.Or(reason.Code, resp.Header.Get("X-Ms-Error-Code"))
	meaning := meanings[reason.Code]
	switch {
	case reason.Code == "AuthenticationFailed":
		meaning.Advice = explainLogin(body)
	case reason.Code == "ResourceNotFound" && login.Source == "":
		meaning.Advice = "Azure says so too of a private container, to those who send no credentials"
	}
	return store.Refusal{Standard: standard, Reason: reason, Meaning: meaning, Login: login, Pinned: c.follows && c.header.Get("If-Match") != ""}.Err()
}

// explainLogin returns advice for a failed login. It does not quote Azure's
// detail, since that may contain what was signed.
func explainLogin(body []byte) string {
	var stated struct{ AuthenticationErrorDetail string }
	_ = xml.Unmarshal(body, &stated) // the code stands without it
	detail := stated.AuthenticationErrorDetail
	switch {
	case strings.Contains(detail, "Request date header too"):
		return "this machine's clock is wrong"
	case strings.Contains(detail, "specified time frame"), strings.Contains(detail, "Signed expiry time"):
		return "the SAS has expired, or is not valid yet"
	}
	return ""
}
