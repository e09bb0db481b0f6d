package gs_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/mockstore"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/gs"
)

const (
	accessToken  = "ya29.access-secret"
	refreshToken = "1//refresh-secret"
	gcloudFile   = "application_default_credentials.json"
	machinePath  = "service-accounts/default/token"
)

func fixed(token string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return token, nil }
}

// cloud is a private bucket, with all that gives tokens for it, and a user who has no login yet.
type cloud struct {
	*mock
	t               *testing.T
	issuer, machine *mockstore.Server
	gcloudFolder    string
}

func newCloud(t *testing.T) *cloud {
	issue := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, accessToken)
	}
	home := t.TempDir()
	c := &cloud{
		mock: newMock(t), t: t, issuer: mockstore.Start(t, issue), machine: mockstore.Start(t, issue),
		gcloudFolder: filepath.Join(home, ".config", "gcloud"),
	}
	c.put("key", hello)
	c.demand(accessToken)
	t.Setenv("HOME", home)
	t.Setenv("APPDATA", filepath.Dir(c.gcloudFolder))
	t.Setenv("CLOUDSDK_CONFIG", "")
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(c.machine.URL, "http://"))
	t.Setenv("NO_GCE_CHECK", "")
	return c
}

func (c *cloud) client(config fetch.Config) *mockstore.Client {
	return mockstore.NewClient(c.t, "gs", gs.Config{Endpoint: c.URL}.New, config)
}

func (c *cloud) logInWithGcloud() {
	const format = `{"type": "authorized_user", "client_id": "id", "client_secret": "secret", "refresh_token": %q, "token_uri": %q}`
	testfile.Tree{gcloudFile: fmt.Sprintf(format, refreshToken, c.issuer.URL)}.Write(c.t, c.gcloudFolder)
}

var privateKey = sync.OnceValue(func() []byte {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
})

func (c *cloud) logInAsService() {
	const format = `{"type": "service_account", "client_email": "me@example.org", "private_key": %q, "token_uri": %q}`
	c.nameFile(fmt.Sprintf(format, privateKey(), c.issuer.URL))
}

func (c *cloud) nameFile(content string) {
	dir := testfile.Tree{"key.json": content}.Write(c.t, c.t.TempDir())
	c.t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(dir, "key.json"))
}

// eachFile checks both kinds of file. source is how an error names it.
func eachFile(t *testing.T, check func(t *testing.T, g *cloud, source string)) {
	for source, logIn := range map[string]func(*cloud){"GOOGLE_APPLICATION_CREDENTIALS": (*cloud).logInAsService, "gcloud": (*cloud).logInWithGcloud} {
		t.Run(source, func(t *testing.T) {
			g := newCloud(t)
			logIn(g)
			check(t, g, source)
			g.machine.WantRequests(t, "", 0)
		})
	}
}

func TestAFileGivesOneTokenForAllRequests(t *testing.T) {
	eachFile(t, func(t *testing.T, g *cloud, source string) {
		c := g.client(fetch.Config{})
		mockstore.Must(t, c.Put(key, hello))
		c.WantContent(key, hello)
		g.issuer.WantRequests(t, "", 1)
		g.demand("another")
		_, err := c.Read(key)
		mockstore.WantError(t, err, schemes.ErrLogin, "Invalid Credentials", "came from "+source)
		c.WantHidden(accessToken, err)
	})
}

func TestARevokedLoginIsRefused(t *testing.T) {
	eachFile(t, func(t *testing.T, g *cloud, source string) {
		g.issuer.Inject(mockstore.Answer(http.StatusBadRequest, `{"error": "invalid_grant"}`))
		c := g.client(fetch.Config{})
		_, err := c.Read(key)
		mockstore.WantError(t, err, schemes.ErrLogin, source, "invalid_grant")
		c.WantHidden(refreshToken, err)
		g.WantRequests(t, "", 0)
	})
}

func TestAnIssuersOutageIsNoRefusedLogin(t *testing.T) {
	for name, fault := range map[string]mockstore.Fault{
		"lost reply": mockstore.LoseReply, "cut reply": mockstore.CutReply(func() {}), "busy": mockstore.Answer(http.StatusServiceUnavailable, ""),
	} {
		t.Run(name, func(t *testing.T) {
			eachFile(t, func(t *testing.T, g *cloud, source string) {
				g.issuer.Inject(fault)
				c := g.client(fetch.Config{Attempts: 2})
				_, err := c.Read(key)
				mockstore.WantError(t, err, fetch.ErrNetwork, source, "2 attempts")
				g.issuer.Inject(nil)
				c.WantContent(key, hello)
			})
		})
	}
}

func TestTheVariableWinsOverGcloud(t *testing.T) {
	g := newCloud(t)
	g.logInWithGcloud()
	g.logInAsService()
	g.demand("another")
	_, err := g.client(fetch.Config{}).Read(key)
	mockstore.WantError(t, err, schemes.ErrLogin, "GOOGLE_APPLICATION_CREDENTIALS")
}

func TestGcloudsFolderCanBeMoved(t *testing.T) {
	g := newCloud(t)
	g.gcloudFolder = t.TempDir()
	t.Setenv("CLOUDSDK_CONFIG", g.gcloudFolder)
	g.logInWithGcloud()
	g.client(fetch.Config{}).WantContent(key, hello)
	g.issuer.WantRequests(t, "", 1)
}

func TestAnUnusableFileIsARefusedLogin(t *testing.T) {
	for name, spoil := range map[string]func(g *cloud){
		"missing":      func(g *cloud) { g.t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(g.gcloudFolder, "none")) },
		"empty":        func(g *cloud) { g.nameFile("") },
		"cut":          func(g *cloud) { g.nameFile(`{"type": "service_account", "private_key": "key-secret`) },
		"no key":       func(g *cloud) { g.nameFile(`{"type": "service_account", "private_key": "key-secret"}`) },
		"gcloud's cut": func(g *cloud) { testfile.Tree{gcloudFile: "{"}.Write(g.t, g.gcloudFolder) },
		"gcloud's unreadable": func(g *cloud) {
			mockstore.Must(g.t, os.MkdirAll(filepath.Join(g.gcloudFolder, gcloudFile), 0o755))
		},
		"content for a path": func(g *cloud) { g.t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", ` {"private_key": "key-secret"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newCloud(t)
			spoil(g)
			c := g.client(fetch.Config{})
			_, err := c.Read(key)
			mockstore.WantError(t, err, schemes.ErrLogin, "cannot be used")
			c.WantHidden("key-secret", err)
			g.machine.WantRequests(t, "", 0)
		})
	}
}

func TestTheMachineIsNotAskedForAPublicBucket(t *testing.T) {
	g := newCloud(t)
	g.demand("")
	c := g.client(fetch.Config{})
	c.WantContent(key, hello)
	_, err := c.Read("gs://data/missing")
	mockstore.WantError(t, err, fs.ErrNotExist)
	g.machine.WantRequests(t, "", 0)
}

func TestTheMachineIsAskedOnceForEachClient(t *testing.T) {
	g := newCloud(t)
	for clients := 1; clients <= 2; clients++ {
		c := g.client(fetch.Config{Attempts: 1})
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() { c.WantContent(key, hello) })
		}
		readers.Wait()
		mockstore.Must(t, c.Put(key, hello))
		g.machine.WantRequests(t, machinePath, clients)
	}
}

func TestAMachineWithNoAccountIsNamedAmongThePlacesSearched(t *testing.T) {
	g := newCloud(t)
	g.machine.Inject(mockstore.Answer(http.StatusNotFound, ""))
	c := g.client(fetch.Config{})
	_, err := c.Read(key)
	mockstore.WantError(t, err, fs.ErrPermission, "Anonymous caller", "no credentials were found in GOOGLE_APPLICATION_CREDENTIALS")
	g.machine.WantRequests(t, machinePath, 1)
}

func TestTheMachineCanBeLeftAlone(t *testing.T) {
	g := newCloud(t)
	t.Setenv("NO_GCE_CHECK", "true")
	_, err := g.client(fetch.Config{}).Read(key)
	mockstore.WantError(t, err, fs.ErrPermission, "no credentials were found")
	g.machine.WantRequests(t, "", 0)
}

func TestNothingAmbientIsUsedForStrangers(t *testing.T) {
	g := newCloud(t)
	for _, logIn := range []func(){func() {}, g.logInWithGcloud, g.logInAsService} {
		logIn()
		_, err := g.client(mockstore.Untrusted("gs")).Read(key)
		mockstore.WantError(t, err, fs.ErrPermission, "and the machine are not allowed")
	}
	named := gs.Config{Endpoint: g.URL, Token: fixed(accessToken)}
	mockstore.NewClient(t, "gs", named.New, mockstore.Untrusted("gs")).WantContent(key, hello)
	g.machine.WantRequests(t, "", 0)
	g.issuer.WantRequests(t, "", 0)
}

func TestTheCallersLoginWins(t *testing.T) {
	g := newCloud(t)
	g.logInWithGcloud()
	g.demand("own")
	g.client(fetch.Config{}).WantContent(key, hello, fetch.WithHeader("Authorization", "Bearer own"))
	g.issuer.WantRequests(t, "", 0)
}

func TestARedirectGetsNoToken(t *testing.T) {
	g := newCloud(t)
	g.logInWithGcloud()
	other := mockstore.Start(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "login:", r.Header["Authorization"]) })
	g.Inject(mockstore.Redirect(other.URL))
	g.client(fetch.Config{}).WantContent(key, []byte("login:[]"))
}

func TestAnEmulatorGetsNoCredentials(t *testing.T) {
	g := newCloud(t)
	g.logInAsService()
	for _, host := range []string{g.URL, g.URL + "/", strings.TrimPrefix(g.URL, "http://"), g.URL + "/storage/v1/"} {
		t.Setenv("STORAGE_EMULATOR_HOST", host)
		c := mockstore.NewClient(t, "gs", gs.Config{}.New, fetch.Config{})
		g.demand("")
		c.WantContent(key, hello)
		g.demand(accessToken)
		_, err := c.Read(key)
		mockstore.WantError(t, err, fs.ErrPermission, "STORAGE_EMULATOR_HOST")
	}
	g.machine.WantRequests(t, "", 0)
	g.issuer.WantRequests(t, "", 0)
}

func TestABadEndpointIsInvalid(t *testing.T) {
	_, err := mockstore.NewClient(t, "gs", gs.Config{Endpoint: "ftp://127.0.0.1"}.New, fetch.Config{}).Read(key)
	mockstore.WantError(t, err, fs.ErrInvalid, "http or https")
}

func TestTheMachineSignsAWriteBeforeAnyRefusal(t *testing.T) {
	g := newCloud(t)
	mockstore.Must(t, g.client(fetch.Config{}).Put(key, hello))
	if login := g.Requests("POST")[0].Header.Get("Authorization"); login != "Bearer "+accessToken {
		t.Errorf("the upload began with the login %q", login)
	}
}

func TestAMachineThatIsNotReadyIsAskedAgain(t *testing.T) {
	empty := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Metadata-Flavor", "Google")
	}
	for _, notReady := range []mockstore.Fault{empty, mockstore.Answer(http.StatusServiceUnavailable, ""), mockstore.LoseReply, mockstore.CutReply(func() {})} {
		g := newCloud(t)
		g.machine.Inject(notReady)
		c := g.client(fetch.Config{Attempts: 2})
		_, err := c.Read(key)
		mockstore.WantError(t, err, fetch.ErrNetwork, "the metadata server is not ready", "2 attempts")
		mockstore.WantError(t, c.Put(key, hello), fetch.ErrNetwork, "the metadata server is not ready")
		g.WantRequests(t, "POST", 0)
		g.machine.Inject(nil)
		c.WantContent(key, hello)
	}
}

func TestARefusedTokenIsRenewed(t *testing.T) {
	eachFile(t, func(t *testing.T, g *cloud, _ string) {
		g.issuer.InjectAt(1, "", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token": "expired", "token_type": "Bearer", "expires_in": 3600}`)
		})
		g.client(fetch.Config{Attempts: 1}).WantContent(key, hello)
		g.issuer.WantRequests(t, "", 2)
	})
}

func TestAConfigsFileBeatsTheVariables(t *testing.T) {
	g := newCloud(t)
	g.logInWithGcloud()
	g.nameFile("not this one")
	config := gs.Config{Endpoint: g.URL, CredentialsFile: filepath.Join(g.gcloudFolder, gcloudFile)}
	mockstore.NewClient(t, "gs", config.New, fetch.Config{}).WantContent(key, hello)
}

func TestNoAmbientTokenGoesOverPlainHTTP(t *testing.T) {
	g := newCloud(t)
	g.logInWithGcloud()
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(g.URL, "http://"))
	}
	_, err := mockstore.NewClient(t, "gs", gs.Config{Endpoint: "http://store.example"}.New, fetch.Config{Dial: dial}).Read(key)
	mockstore.WantError(t, err, fs.ErrPermission, "over plain http")
}

func TestEachTenantsKeyGivesItsOwnToken(t *testing.T) {
	const format = "\ufeff" + `{"type": "service_account", "client_email": "me@example.org", "private_key": %q, "token_uri": %q}`
	g := newCloud(t)
	g.logInWithGcloud()
	refuser := mockstore.Start(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	tenant := func(text string) fetch.Option {
		return fetch.WithHandler("gs", gs.Config{Endpoint: g.URL, Key: text}.New)
	}
	c, good := g.client(fetch.Config{}), tenant(fmt.Sprintf(format, privateKey(), g.issuer.URL))
	for range 3 {
		_, err := c.Stat(t.Context(), key, good)
		mockstore.Must(t, err)
	}
	_, err := c.Presign(t.Context(), http.MethodGet, key, 0, good)
	mockstore.Must(t, err)
	_, err = c.Stat(t.Context(), key, tenant(""))
	mockstore.WantError(t, err, fs.ErrPermission, "no credentials were sent")
	_, err = c.Stat(t.Context(), key, tenant(fmt.Sprintf(format, privateKey(), refuser.URL)))
	mockstore.WantError(t, err, schemes.ErrLogin, "400")
	_, err = c.Stat(t.Context(), key, tenant(fmt.Sprintf(`{"type": "authorized_user", "refresh_token": "r", "token_uri": %q}`, g.issuer.URL)))
	mockstore.WantError(t, err, schemes.ErrLogin, "service_account")
	g.issuer.WantRequests(t, "", 1)
	g.machine.WantRequests(t, "", 0)
}
