package gs

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

const searched = "GOOGLE_APPLICATION_CREDENTIALS, the file that `gcloud auth application-default login` writes, or the machine's account"

func (c Config) credentials(env *schemes.Env, endpoint string, isEmulated bool) store.Credentials {
	switch {
	case c.Token != nil:
		return store.FromConfig.Bearer(c.Token)
	case c.Key != "":
		return store.FromConfig.CachedBearer(tokensOf(env, c.readKey))
	case env.NoAmbientCredentials:
		return store.Credentials{}
	case c.CredentialsFile != "":
		return fileCredentials(env, "the bucket's credentials file", c.CredentialsFile)
	case isEmulated:
		return store.Credentials{Login: store.Login{Searched: "the scheme's Config, and STORAGE_EMULATOR_HOST turns all others off"}}
	case store.ExposesToken(endpoint):
		return store.NoTokenOverHTTP
	}
	return ambientCredentials(env)
}

func ambientCredentials(env *schemes.Env) store.Credentials {
	switch source, path := ambientFile(); {
	case path != "":
		return fileCredentials(env, source, path)
	case strings.EqualFold(os.Getenv("NO_GCE_CHECK"), "true"): // as in Google's other libraries
		return store.Credentials{Login: store.Login{Searched: searched}}
	}
	tokens := store.NewExpiring(newMetadataServer(env).token)
	return store.Login{Source: "the machine's account", Searched: searched, Ambient: true}.MachineBearer(tokens)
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

const (
	scope = "https://www.googleapis.com/auth/devstorage.read_write"
	// maxIssuerReply is as much as package oauth2 reads.
	maxIssuerReply = 1 << 20
)

// fileCredentials returns those in the file at path, which source names in errors.
func fileCredentials(env *schemes.Env, source, path string) store.Credentials {
	return store.Login{Source: source, Ambient: true}.CachedBearer(tokensOf(env, func(ctx context.Context) (*google.Credentials, error) {
		text, err := secret.ReadFile(path)
		if err != nil {
			return nil, err
		}
		return google.CredentialsFromJSON(ctx, text, scope) //nolint:staticcheck // the file is the user's own, and may be of any type
	}))
}

// keyText returns Key without the BOM that an editor may have added.
func (c Config) keyText() []byte { return []byte(strings.TrimPrefix(c.Key, "\ufeff")) }

func (c Config) readKey(ctx context.Context) (*google.Credentials, error) {
	return google.CredentialsFromJSONWithType(ctx, c.keyText(), google.ServiceAccount, scope)
}

// reader reads credentials. Their requests go through the HTTP client in ctx.
type reader func(ctx context.Context) (*google.Credentials, error)

func tokensOf(env *schemes.Env, read reader) *store.Expiring[string] {
	return store.NewExpiring(func(context.Context) (string, time.Time, error) { return newToken(env, read) })
}

// newToken reads the credentials for each token, since package oauth2 would keep one until it has all but expired.
func newToken(env *schemes.Env, read reader) (value string, expiry time.Time, err error) {
	issuer := &issuerTransport{transport: new(http.Transport)}
	store.ConfigureTransport(env, issuer.transport)
	client := &http.Client{Transport: issuer, Timeout: env.StallTimeout}
	credentials, err := read(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	if err != nil {
		return "", expiry, err
	}
	token, err := credentials.TokenSource.Token()
	if err != nil && issuer.isDown {
		err = fault.Mark(fault.ErrNetwork, err)
	}
	if err != nil {
		return "", expiry, err
	}
	return token.AccessToken, token.Expiry, nil
}

// issuerTransport carries token requests, and records whether one failed by an
// outage or by a refused login. Package oauth2 keeps only the text of most failures.
type issuerTransport struct {
	transport *http.Transport
	isDown    bool
}

func (t *issuerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := t.transport.RoundTrip(r)
	if err != nil {
		t.isDown = fault.IsNetwork(err) || r.Context().Err() != nil
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxIssuerReply))
	t.isDown = err != nil || store.IsOutage(resp.StatusCode)
	if err != nil {
		return nil, fmt.Errorf("the reply was cut: %w", err)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}
