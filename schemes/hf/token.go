package hf

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

func (c Config) credentials(env *schemes.Env) store.Credentials {
	switch {
	case c.Token != "":
		return bearer(store.FromConfig, textfile.Trim(c.Token), nil)
	case env.NoAmbientCredentials:
		return store.Credentials{}
	case slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN"))):
		return store.Credentials{Login: store.Login{Searched: "HF_TOKEN or the token file, which HF_HUB_DISABLE_IMPLICIT_TOKEN turns off"}}
	}
	for _, variable := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"} {
		if token := textfile.Trim(os.Getenv(variable)); token != "" {
			return bearer(store.Login{Source: variable, Ambient: true}, token, nil)
		}
	}
	path, err := tokenPath()
	if err != nil {
		return store.Credentials{Login: store.Login{Searched: "HF_TOKEN"}}
	}
	token, err := readFirstLine(path)
	if token == "" && err == nil {
		return store.Credentials{Login: store.Login{Searched: "HF_TOKEN or " + path}}
	}
	return bearer(store.Login{Source: path, Ambient: true}, token, err)
}

// bearer returns credentials that send token, or fail with err. With neither, they send nothing.
func bearer(login store.Login, token string, err error) store.Credentials {
	if token == "" && err == nil {
		return store.Credentials{Login: login}
	}
	return login.Bearer(func(context.Context) (string, error) { return token, err })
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
