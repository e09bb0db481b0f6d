package gs

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

var notFound = store.Login{Searched: "GOOGLE_APPLICATION_CREDENTIALS, the file that `gcloud auth application-default login` writes, or the machine's account"}

// keys is where the handler's tokens come from.
type keys struct {
	// token is nil if there are none.
	token func(context.Context) (string, error)
	login store.Login
	// machine is nil unless the tokens are those of the machine's account, which may not exist.
	machine *store.Machine
}

func (c Config) keys(env *schemes.Env, isEmulated bool) keys {
	switch {
	case c.Token != nil:
		return keys{token: c.Token, login: store.FromConfig}
	case env.NoAmbientCredentials:
		return keys{}
	case isEmulated:
		return keys{login: store.Login{Searched: "the scheme's Config, and STORAGE_EMULATOR_HOST turns all others off"}}
	}
	return ambientKeys(env)
}

func ambientKeys(env *schemes.Env) keys {
	named, gcloud := os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"), gcloudFile()
	switch {
	case named != "":
		return keys{token: fileToken(env, named), login: store.Login{Source: "GOOGLE_APPLICATION_CREDENTIALS", Ambient: true}}
	case gcloud != "":
		return keys{token: fileToken(env, gcloud), login: store.Login{Source: "gcloud's application default login", Ambient: true}}
	case strings.EqualFold(os.Getenv("NO_GCE_CHECK"), "true"): // as in Google's other libraries
		return keys{login: notFound}
	}
	token := machineToken()
	machine := store.NewMachine(func(ctx context.Context) error {
		_, err := token(ctx)
		return err
	})
	return keys{token: token, login: store.Login{Source: "the machine's account", Ambient: true}, machine: machine}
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
		home = homeOfAccount()
	}
	if home == "" {
		return ""
	}
	return filepath.Join(home, below, "gcloud")
}

func homeOfAccount() string {
	account, err := user.Current()
	if err != nil {
		return ""
	}
	return account.HomeDir
}

// forRequest returns what a request is to be signed with, and how.
func (k keys) forRequest(req *schemes.Request) (store.Login, func(*http.Request) error) {
	switch {
	case store.CallerLogsIn(req):
		return store.FromHeader, store.Unsigned
	case k.token == nil:
		return k.login, store.Unsigned
	case k.machine != nil && !k.machine.HasIdentity():
		return notFound, store.Unsigned
	}
	return k.login, k.login.Bearer(k.token)
}
