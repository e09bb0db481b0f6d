package secret

import (
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func TestEachFormOfASecretIsHidden(t *testing.T) {
	u, _ := uri.Parse("https://h/f?token=abc%2Fdef")
	set := Of(u, schemes.Credential{User: "ann", Password: "p@ss word"}, http.Header{"X-Key": {"Bearer k3y-k3y"}, "Accept": {"text/plain"}})
	for echo, isHidden := range map[string]bool{
		"p@ss word": true, uri.Escape("p@ss word"): true, "YW5uOnBAc3Mgd29yZA==": true, "abc/def": true, "abc%2Fdef": true, "k3y-k3y": true,
		"ann": false, "text/plain": false,
	} {
		err := set.Hide(&schemes.StatusError{Message: "refused " + echo, Kind: fs.ErrPermission})
		status, _ := errors.AsType[*schemes.StatusError](err)
		if strings.Contains(err.Error()+status.Message, echo) == isHidden || !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: got %v", echo, err)
		}
	}
}
