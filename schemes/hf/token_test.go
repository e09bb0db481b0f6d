package hf_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/hubtest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/hf"
)

// startPrivate points the environment at a private repository, and at a new home folder, which it returns.
func startPrivate(t *testing.T) (home string) {
	hub := hubtest.Start(t)
	hub.Commit(repo, "main", testfile.Tree{"f": "content"})
	hub.Restrict(repo, hubtest.Private)
	home = t.TempDir()
	for name, value := range map[string]string{"HF_ENDPOINT": hub.URL + "/", "HOME": home, "USERPROFILE": home, "HF_TOKEN_PATH": "", "XDG_CACHE_HOME": ""} {
		t.Setenv(name, value)
	}
	return home
}

func TestEachPlaceOfATokenWinsOverTheOnesBefore(t *testing.T) {
	home := startPrivate(t)
	for _, c := range []struct{ variable, value, file string }{
		{"HF_HOME", "", ".cache/huggingface/token"},
		{"XDG_CACHE_HOME", filepath.Join(home, "xdg"), "xdg/huggingface/token"},
		{"HF_HOME", "~/hf", "hf/token"},
		{"HF_TOKEN_PATH", filepath.Join(home, "mine"), "mine"},
		{"HUGGING_FACE_HUB_TOKEN", hubtest.Token, ""},
		{"HF_TOKEN", hubtest.Token + "\r\n", ""},
	} {
		t.Setenv(c.variable, c.value)
		source, put := c.variable, func(token string) { t.Setenv(c.variable, token) }
		if c.file != "" {
			source, put = filepath.Join(home, c.file), func(token string) { testfile.Tree{c.file: token}.Write(t, home) }
			put(hubtest.Token)
		}
		gives(t, newClient(t, hf.Config{}, fetch.Policy{}), root+"f", "content")
		put("hf_revoked")
		_, err := read(t, newClient(t, hf.Config{}, fetch.Policy{}), root+"f")
		if !errors.Is(err, schemes.ErrLogin) || !strings.Contains(err.Error(), "came from "+source) {
			t.Errorf("a wrong token in %s gave %v", source, err)
		}
	}
	gives(t, newClient(t, hf.Config{Token: hubtest.Token}, fetch.Policy{}), root+"f", "content")
}

func TestATokenFileAsEditorsSaveIt(t *testing.T) {
	home := startPrivate(t)
	for form, saved := range testfile.Saved(hubtest.Token + "\n") {
		t.Run(form, func(t *testing.T) {
			content, _ := io.ReadAll(saved)
			testfile.Tree{".cache/huggingface/token": string(content)}.Write(t, home)
			gives(t, newClient(t, hf.Config{}, fetch.Policy{}), root+"f", "content")
		})
	}
}

func TestATokenFileThatCannotBeRead(t *testing.T) {
	path := filepath.Join(startPrivate(t), ".cache", "huggingface", "token")
	must(t, os.MkdirAll(path, 0o755))
	_, err := read(t, newClient(t, hf.Config{}, fetch.Policy{}), root+"f")
	if !errors.Is(err, schemes.ErrLogin) || !strings.Contains(err.Error(), path+" cannot be used") {
		t.Errorf("got %v", err)
	}
}

func TestAmbientTokensCanBeTurnedOff(t *testing.T) {
	testfile.Tree{".cache/huggingface/token": hubtest.Token}.Write(t, startPrivate(t))
	t.Setenv("HF_TOKEN", hubtest.Token)
	check := func(policy fetch.Policy, want string) {
		t.Helper()
		_, err := read(t, newClient(t, hf.Config{}, policy), root+"f")
		if !errors.Is(err, fs.ErrPermission) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v; want %q", err, want)
		}
		gives(t, newClient(t, hf.Config{Token: hubtest.Token}, policy), root+"f", "content")
	}
	check(fetch.Policy{NoAmbientCredentials: true}, "and the machine are not allowed")
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "true")
	check(fetch.Policy{}, "HF_HUB_DISABLE_IMPLICIT_TOKEN")
}
