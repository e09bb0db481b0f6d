package gs

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/oauth2/google"

	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

const searched = "GOOGLE_APPLICATION_CREDENTIALS, the file that `gcloud auth application-default login` writes, or the machine's account"

func (c Config) credentials(env *schemes.Env, isEmulated bool) store.Credentials {
	switch {
	case c.Token != nil:
		return store.FromConfig.Bearer(c.Token)
	case env.NoAmbientCredentials:
		return store.Credentials{}
	case isEmulated:
		return store.Credentials{Login: store.Login{Searched: "the scheme's Config, and STORAGE_EMULATOR_HOST turns all others off"}}
	}
	return ambientCredentials(env)
}

func ambientCredentials(env *schemes.Env) store.Credentials {
	named, gcloud := os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"), gcloudFile()
	switch {
	case named != "":
		return store.Login{Source: "GOOGLE_APPLICATION_CREDENTIALS", Ambient: true}.Bearer(fileToken(env, named))
	case gcloud != "":
		return store.Login{Source: "gcloud's application default login", Ambient: true}.Bearer(fileToken(env, gcloud))
	case strings.EqualFold(os.Getenv("NO_GCE_CHECK"), "true"): // as in Google's other libraries
		return store.Credentials{Login: store.Login{Searched: searched}}
	}
	token := awaitToken(google.ComputeTokenSource("", scope).Token)
	credentials := store.Login{Source: "the machine's account", Searched: searched, Ambient: true}.Bearer(token)
	credentials.Machine = store.NewMachine(func(ctx context.Context) error {
		_, err := token(ctx)
		return err
	})
	return credentials
}

// gcloudFile returns the path of gcloud's application default login, or "" if there is none.
func gcloudFile() string {
	folder := cmp.Or(os.Getenv("CLOUDSDK_CONFIG"), usualGcloudFolder())
	path := filepath.Join(folder, "application_default_credentials.json")
	if _, err := os.Stat(path); err != nil || folder == "" {
		return ""
	}
	return path
}

// usualGcloudFolder is empty for a user with no home.
func usualGcloudFolder() string {
	home, below := os.Getenv("HOME"), ".config"
	if runtime.GOOS == "windows" {
		home, below = os.Getenv("APPDATA"), ""
	} else if home == "" {
		if account, err := user.Current(); err == nil {
			home = account.HomeDir
		}
	}
	if home == "" {
		return ""
	}
	return filepath.Join(home, below, "gcloud")
}
