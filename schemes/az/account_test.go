package az_test

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/mockstore"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/az"
)

func (m *mock) withSAS(token string) az.Config {
	return az.Config{ConnectionString: m.connection() + ";SharedAccessSignature=" + token}
}

// dial reaches the mock, whatever the address.
func (m *mock) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(m.URL, "http://"))
}

func TestConnectionStringsAsTheyArePasted(t *testing.T) {
	m := newMock(t)
	m.put("key", hello)
	for _, text := range []string{
		"DefaultEndpointsProtocol=http;AccountName=account;AccountKey=KEY;BlobEndpoint=URL/;QueueEndpoint=http://queue.example/;",
		`"AccountName=account;AccountKey=KEY;BlobEndpoint=URL"` + "\r\n",
		"accountname = account;\n  accountkey = KEY;\n  blobendpoint = URL\n",
		"BlobEndpoint=URL;SharedAccessSignature=" + sas,
	} {
		t.Setenv("AZURE_STORAGE_CONNECTION_STRING", strings.NewReplacer("KEY", accountKey, "URL", m.URL+"/account").Replace(text))
		connect(t, az.Config{}).WantContent(key, hello)
	}
}

func TestDevelopmentStorageIsAzuritesAccount(t *testing.T) {
	m := newMock(t)
	config := az.Config{ConnectionString: "UseDevelopmentStorage=true"}
	m.Inject(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		signer, _, _ := strings.Cut(r.Header.Get("Authorization"), ":")
		fmt.Fprint(w, r.Host, r.URL.Path, " ", signer)
	})
	c := mockstore.NewClient(t, "az", config.New, fetch.Config{Dial: m.dial})
	c.WantContent(key, []byte("127.0.0.1:10000/devstoreaccount1/data/key SharedKey devstoreaccount1"))
}

func TestMistakenSettingsAreNamedAndNotQuoted(t *testing.T) {
	m := newMock(t)
	for _, test := range []struct {
		text string
		kind error
		says string
	}{
		{"", fs.ErrInvalid, "AZURE_STORAGE_ACCOUNT"},
		{"top-secret", fs.ErrInvalid, "AccountName"},
		{"AccountName=top-secret/", fs.ErrInvalid, "letters and digits"},
		{"BlobEndpoint=" + m.URL + "?sig=top-secret", fs.ErrInvalid, "BlobEndpoint"},
		{m.connection() + ";AccountKey=top-secret", schemes.ErrLogin, "not base64"},
		{m.connection() + ";SharedAccessSignature=top-secret", schemes.ErrLogin, "sig="},
		{"BlobEndpoint=" + m.URL + ";AccountKey=" + accountKey, schemes.ErrLogin, "AccountName"},
	} {
		c := connect(t, az.Config{ConnectionString: test.text})
		_, err := c.Read(key)
		mockstore.WantError(t, err, test.kind, test.says)
		c.WantHidden("top-secret", err)
	}
	m.WantRequests(t, "", 0)
}

func TestASASAsItIsPasted(t *testing.T) {
	m := newMock(t)
	decoded := "sv=2022-11-02&se=2040-01-01T00:00:00Z&sig=" + signature
	for _, token := range []string{sas, "?" + sas, decoded, `"` + sas + `";`, "https://account.blob.core.windows.net/data?" + sas} {
		c := connect(t, m.withSAS(token))
		mockstore.Must(t, c.Put(key, hello))
		c.WantContent(key, hello)
		c.WantNames("az://data/", []string{"key"})
		mockstore.Must(t, c.Remove(t.Context(), key))
		c.WantHidden("sas-secret", nil)
	}
}

func TestNoFailureShowsASAS(t *testing.T) {
	m := newMock(t)
	for _, fault := range []mockstore.Fault{
		mockstore.LoseReply,
		refusing(http.StatusForbidden, "AuthenticationFailed", signature),
		mockstore.Redirect("http://[bad/?" + sas),
		func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, "<Error><Message><![CDATA[%s has %s]]></Message></Error>", r.RequestURI, signature)
		},
	} {
		m.Inject(fault)
		c := connect(t, m.withSAS(sas))
		_, readErr := c.Read(key)
		_, listErr := c.Names("az://data/")
		for _, err := range []error{readErr, listErr, c.Put(key, hello)} {
			if err == nil {
				t.Error("no error")
			}
			c.WantHidden("sas-secret", err)
		}
	}
}

func TestARedirectWithinTheAccountKeepsItsCredentials(t *testing.T) {
	m := newMock(t)
	m.put("moved/a b%", hello)
	for _, config := range []az.Config{m.withSAS(sas), m.withKey()} {
		c := connect(t, config)
		m.InjectAt(1, "/key", mockstore.Redirect("/account/data/moved/a%20b%25"))
		c.WantContent(key, hello)
		m.InjectAt(1, "/key", mockstore.Redirect("/account/data/moved%2Fa%20b%25"))
		_, err := c.Stat(t.Context(), key)
		mockstore.Must(t, err)
	}
}

func TestARedirectElsewhereGetsNoCredentials(t *testing.T) {
	m := newMock(t)
	echo := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, r.Header["Authorization"], r.Header["Referer"])
	}
	other := mockstore.Start(t, echo)
	for _, config := range []az.Config{m.withSAS(sas), m.withKey()} {
		c := connect(t, config)
		m.Inject(mockstore.Redirect(other.URL + "/account/data/key"))
		c.WantContent(key, []byte("/account/data/key[] []"))
		mockstore.WantError(t, c.Put(key, hello), nil, "redirects to "+other.URL)
		m.Inject(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			if mockstore.Matches(r, "/account/") {
				mockstore.Redirect("/another/data/key")(w, r, nil)
				return
			}
			echo(w, r)
		})
		c.WantContent(key, []byte("/another/data/key[] []"))
	}
}

func TestASASThatARedirectEchoesIsNotShown(t *testing.T) {
	m := newMock(t)
	m.put("moved", hello)
	c := connect(t, m.withSAS(sas))
	m.InjectAt(1, "/key", mockstore.Redirect("/account/data/moved?"+sas))
	info, err := c.Stat(t.Context(), key)
	mockstore.Must(t, err)
	c.WantHidden("sas-secret", fmt.Errorf("the URL is %s", info.URL))
}

func TestTheOrderOfSettings(t *testing.T) {
	m := newMock(t)
	secure := mockstore.StartTLS(t, m.serve)
	wantSource := func(config az.Config, kind error, source string) {
		t.Helper()
		_, err := mockstore.NewClient(t, "az", config.New, secure).Read(key)
		mockstore.WantError(t, err, kind, source)
	}
	t.Setenv("AZURE_STORAGE_ACCOUNT", "account")
	wantSource(az.Config{}, fs.ErrPermission, "no credentials were found in AZURE_STORAGE_CONNECTION_STRING")
	t.Setenv("AZURE_STORAGE_KEY", "d3Jvbmc=\n")
	wantSource(az.Config{}, schemes.ErrLogin, "came from AZURE_STORAGE_KEY")
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", "sig=wrong")
	wantSource(az.Config{}, schemes.ErrLogin, "came from AZURE_STORAGE_SAS_TOKEN")
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=account;AccountKey=d3Jvbmc=")
	wantSource(az.Config{}, schemes.ErrLogin, "came from AZURE_STORAGE_CONNECTION_STRING")
	wantSource(az.Config{ConnectionString: "AccountName=account"}, fs.ErrPermission, "no credentials were found in the scheme's Config")
	wrongToken := func(context.Context) (string, error) { return "wrong", nil }
	wantSource(az.Config{Token: wrongToken}, schemes.ErrLogin, "InvalidAuthenticationInfo")
}

func TestABearerTokenIsAskedForEachAttempt(t *testing.T) {
	m := newMock(t)
	m.put("key", hello)
	var asked atomic.Int32
	c := connect(t, az.Config{ConnectionString: m.connection(), Token: func(context.Context) (string, error) {
		if asked.Add(1) > 2 {
			return "", fs.ErrNotExist
		}
		return bearerToken, nil
	}})
	m.InjectAt(1, "GET", refusing(http.StatusServiceUnavailable, "ServerBusy", ""))
	c.WantContent(key, hello)
	_, err := c.Read(key)
	mockstore.WantError(t, err, schemes.ErrLogin, "cannot be used")
	c.WantHidden("bearer-secret", err)
}

func TestTheCallersLoginWins(t *testing.T) {
	m := newMock(t)
	m.put("key", hello)
	connect(t, m.withSAS(sas)).WantContent(key, hello, fetch.WithHeader("Authorization", "Bearer "+bearerToken))
}

func TestNothingAmbientIsUsedForStrangers(t *testing.T) {
	m := newMock(t)
	m.put("key", hello)
	config := mockstore.StartTLS(t, m.serve)
	config.Policy = mockstore.Untrusted("az").Policy
	for _, variable := range []string{
		"AZURE_STORAGE_KEY=" + accountKey, "AZURE_STORAGE_SAS_TOKEN=" + sas, "AZURE_STORAGE_CONNECTION_STRING=AccountName=account;AccountKey=" + accountKey,
	} {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("AZURE_STORAGE_ACCOUNT", "account")
		t.Setenv(name, value)
		_, err := mockstore.NewClient(t, "az", az.Config{}.New, config).Read(key)
		mockstore.WantError(t, err, fs.ErrPermission, "and the machine are not allowed")
	}
	mockstore.NewClient(t, "az", m.withKey().New, mockstore.Untrusted("az")).WantContent(key, hello)
}

func TestWithNoCredentials(t *testing.T) {
	m := newMock(t)
	c := connect(t, az.Config{ConnectionString: m.connection()})
	c.WantNames("az://public/", nil)
	m.Inject(refusing(http.StatusNotFound, "ResourceNotFound", ""))
	_, err := c.Read(key)
	mockstore.WantError(t, err, fs.ErrNotExist, "private container")
}

func TestATenantUsesOnlyItsOwnConnectionString(t *testing.T) {
	m, c := start(t)
	m.put("key", []byte("the service's"))
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", m.withKey().ConnectionString)
	theirs := newMock(t)
	theirs.put("key", []byte("theirs"))
	info, err := c.Stat(t.Context(), "az://data/key", fetch.WithHandler("az", theirs.withKey().New))
	if err != nil || info.Size != 6 {
		t.Errorf("got %d bytes, %v", info.Size, err)
	}
	_, err = c.Stat(t.Context(), "az://data/key", fetch.WithHandler("az", az.Config{}.New))
	mockstore.WantError(t, err, fs.ErrInvalid, "no storage account")
	m.WantRequests(t, "", 0)
}
