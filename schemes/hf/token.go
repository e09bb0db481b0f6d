package hf

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

// token is the outcome of a search for one. With no value and no err, nothing is sent.
type token struct {
	value string
	login store.Login
	err   error
}

func (t token) signer() func(*http.Request) error {
	if t.value == "" && t.err == nil {
		return store.Unsigned
	}
	return t.login.Bearer(func(context.Context) (string, error) { return t.value, t.err })
}

func (c Config) findToken(env *schemes.Env) token {
	switch {
	case c.Token != "":
		return token{value: textfile.Trim(c.Token), login: store.FromConfig}
	case env.NoAmbientCredentials:
		return token{}
	case slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN"))):
		return token{login: store.Login{Searched: "HF_TOKEN or the token file, which HF_HUB_DISABLE_IMPLICIT_TOKEN turns off"}}
	}
	for _, variable := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"} {
		if value := textfile.Trim(os.Getenv(variable)); value != "" {
			return token{value: value, login: store.Login{Source: variable, Ambient: true}}
		}
	}
	path, err := tokenPath()
	if err != nil {
		return token{login: store.Login{Searched: "HF_TOKEN"}}
	}
	value, err := readFirstLine(path)
	if value == "" && err == nil {
		return token{login: store.Login{Searched: "HF_TOKEN or " + path}}
	}
	return token{value: value, login: store.Login{Source: path, Ambient: true}, err: err}
}

// tokenPath fails if it would be in the home folder, and there is none.
func tokenPath() (string, error) {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")
	folder := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
	path := cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(folder, "token"))
	below, isInHome := strings.CutPrefix(filepath.ToSlash(path), "~/")
	if !isInHome {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, below), err
}

// readFirstLine returns the first line that is not blank, or "" for a missing file.
func readFirstLine(path string) (string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	for line, err := range textfile.Lines(file) {
		if text := textfile.Trim(line.Text); text != "" || err != nil {
			return text, err
		}
	}
	return "", nil
}
