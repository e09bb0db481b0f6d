package gs

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

const scope = "https://www.googleapis.com/auth/devstorage.read_write"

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
	case os.Getenv("GOOGLE_APPLICATION_CREDENTIALS") != "":
		return keys{token: defaultToken(env), login: store.Login{Source: "GOOGLE_APPLICATION_CREDENTIALS", Ambient: true}}
	case hasGcloudFile():
		return keys{token: defaultToken(env), login: store.Login{Source: "gcloud's application default login", Ambient: true}}
	case strings.EqualFold(os.Getenv("NO_GCE_CHECK"), "true"): // as in Google's other libraries
		return keys{login: notFound}
	}
	token := defaultToken(env)
	machine := store.NewMachine(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), machinePatience)
		defer cancel()
		_, err := token(ctx)
		return err
	})
	return keys{token: token, login: store.Login{Source: "the machine's account", Ambient: true}, machine: machine}
}

const machinePatience = 5 * time.Second

// hasGcloudFile looks where package google will, which would go on to ask the machine.
func hasGcloudFile() bool {
	home, _ := os.UserHomeDir() // with none, there is no file
	folder := filepath.Join(home, ".config")
	if runtime.GOOS == "windows" {
		folder = os.Getenv("APPDATA")
	}
	_, err := os.Stat(filepath.Join(folder, "gcloud", "application_default_credentials.json"))
	return err == nil
}

func defaultToken(env *schemes.Env) func(context.Context) (string, error) {
	find := sync.OnceValues(func() (*google.Credentials, error) {
		transport := new(http.Transport)
		store.Lend(env, transport)
		client := &http.Client{Transport: transport, Timeout: env.StallTimeout}
		return google.FindDefaultCredentials(context.WithValue(context.Background(), oauth2.HTTPClient, client), scope)
	})
	next := func() (string, error) {
		credentials, err := find()
		if err != nil {
			return "", err
		}
		token, err := credentials.TokenSource.Token()
		if err != nil {
			return "", err
		}
		return token.AccessToken, nil
	}
	return func(ctx context.Context) (string, error) { return store.Await(ctx, next) }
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
