package hf

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"net/http"

	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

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
