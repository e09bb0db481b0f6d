package az_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/mockstore"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/az"
)

func issuing(token string) string {
	return fmt.Sprintf(`{"access_token": %q, "token_type": "Bearer", "expires_in": "3600"}`, token)
}

// onMachine returns an account that the variables name with no key, and the metadata service of a machine that may use it.
func onMachine(t *testing.T) (*mock, *mockstore.Server) {
	m := newMock(t)
	m.put("key", hello)
	machine := mockstore.Start(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, issuing(bearerToken)) })
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", m.connection())
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "prod")
	t.Setenv("AZURE_POD_IDENTITY_AUTHORITY_HOST", machine.URL)
	return m, machine
}

func TestAManagedIdentityReadsAndWrites(t *testing.T) {
	m, machine := onMachine(t)
	c := connect(t, az.Config{})
	c.WantNames("az://public/", nil)
	machine.WantRequests(t, "", 0)
	mockstore.Must(t, c.Put("az://data/new", hello))
	m.WantRequests(t, "PUT", 1)
	c.WantContent(key, hello)
	machine.WantRequests(t, "", 1)
	c.WantHidden("bearer-secret", nil)
}

func TestAPrivateContainerIsNotTakenForAMissingBlob(t *testing.T) {
	m, machine := onMachine(t)
	m.Inject(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.Header.Get("Authorization") == "" {
			refuse(w, http.StatusNotFound, "ResourceNotFound", "")
		} else {
			refuse(w, http.StatusForbidden, "AuthorizationPermissionMismatch", "")
		}
	})
	c := connect(t, az.Config{})
	machine.Inject(mockstore.Answer(http.StatusServiceUnavailable, ""))
	_, err := c.Read(key)
	mockstore.WantError(t, err, fetch.ErrNetwork, "managed identity", "404")
	machine.Inject(nil)
	_, err = c.Read(key)
	mockstore.WantError(t, err, fs.ErrPermission, "Storage Blob Data Reader", "came from Entra ID, by the managed identity")
}

func TestARefusedTokenIsRenewed(t *testing.T) {
	_, machine := onMachine(t)
	machine.InjectAt(1, "", mockstore.Answer(http.StatusOK, issuing("expired")))
	mockstore.Must(t, connect(t, az.Config{}).Put(key, hello))
	machine.WantRequests(t, "", 2)
}

func TestAWrongServicePrincipalIsNotReplacedByTheMachine(t *testing.T) {
	_, machine := onMachine(t)
	issuer := mockstore.Start(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret"}`, http.StatusUnauthorized)
	})
	for name, value := range map[string]string{"AUTHORITY_HOST": issuer.URL, "TENANT_ID": "tenant", "CLIENT_ID": "app", "CLIENT_SECRET": "top-secret"} {
		t.Setenv("AZURE_"+name, value)
	}
	c := connect(t, az.Config{})
	c.WantNames("az://public/", nil)
	err := c.Put(key, hello)
	mockstore.WantError(t, err, schemes.ErrLogin, "AZURE_CLIENT_SECRET", "AADSTS7000215")
	c.WantHidden("top-secret", err)
	machine.WantRequests(t, "", 0)
}

func TestTheMachinesTokenGoesOnlyWhereItIsSafe(t *testing.T) {
	m, machine := onMachine(t)
	for says, c := range map[string]*mockstore.Client{
		"the scheme's Config": connect(t, az.Config{ConnectionString: m.connection()}),
		"over plain http":     mockstore.NewClient(t, "az", az.Config{Endpoint: "http://store.example/account"}.New, fetch.Config{Dial: m.dial}),
		"are not allowed":     mockstore.NewClient(t, "az", az.Config{}.New, mockstore.Untrusted("az")),
	} {
		mockstore.WantError(t, c.Put(key, hello), fs.ErrPermission, says)
	}
	machine.WantRequests(t, "", 0)
}

func TestTheVariablesKeyStaysWithItsAccount(t *testing.T) {
	m := newMock(t)
	config := mockstore.StartTLS(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, " ", r.URL.Query().Has("sig")) })
	config.TLS.InsecureSkipVerify = true
	t.Setenv("AZURE_STORAGE_ACCOUNT", "account")
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", sas)
	for want, handler := range map[string]az.Config{
		"account.blob.core.windows.net true":             {Account: "account"},
		"other.blob.core.windows.net false":              {Account: "other"},
		"account.privatelink.blob.core.windows.net true": {Endpoint: "https://account.privatelink.blob.core.windows.net"},
		"other.blob.core.usgovcloudapi.net false":        {Endpoint: "https://other.blob.core.usgovcloudapi.net/"},
		"cdn.example false":                              {Endpoint: "https://cdn.example"},
		"cdn.example true":                               {Endpoint: "https://cdn.example", Account: "account"},
		"azurite.example false":                          {Endpoint: "https://azurite.example/other"},
	} {
		mockstore.NewClient(t, "az", handler.New, config).WantContent(key, []byte(want))
	}
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "BlobEndpoint=https://cdn.example;SharedAccessSignature="+sas)
	for want, handler := range map[string]az.Config{
		"other.blob.core.windows.net false": {Account: "other"},
		"another.example false":             {Endpoint: "https://another.example"},
		"cdn.example true":                  {Endpoint: "https://cdn.example/"},
	} {
		mockstore.NewClient(t, "az", handler.New, config).WantContent(key, []byte(want))
	}
	_, err := connect(t, az.Config{Account: "other", ConnectionString: m.connection()}).Read(key)
	mockstore.WantError(t, err, fs.ErrInvalid, `not that of the account "other"`)
}

func TestHeadersOfAWriteGoWithNoOtherRequest(t *testing.T) {
	m, c := start(t)
	options := []fetch.Option{fetch.WithHeader("X-Ms-Encryption-Scope", "own"), fetch.WithHeader("X-Ms-Access-Tier", "Cool")}
	mockstore.Must(t, c.Put(key, hello, options...))
	c.WantContent(key, hello, options...)
	c.WantNames("az://data/", []string{"key"}, options...)
	mockstore.Must(t, c.Remove(t.Context(), key, options...))
	for _, r := range m.Requests("") {
		if sent := r.Header.Get("X-Ms-Encryption-Scope") + r.Header.Get("X-Ms-Access-Tier"); (sent != "") != (r.Method == http.MethodPut) {
			t.Errorf("%s has %q", r.Method, sent)
		}
	}
}

func TestANamedMetadataServiceThatIsDownIsNotAbsent(t *testing.T) {
	m, _ := onMachine(t)
	t.Setenv("AZURE_POD_IDENTITY_AUTHORITY_HOST", "http://127.0.0.1:1")
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == "127.0.0.1:1" {
			return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
		}
		return m.dial(ctx, network, address)
	}
	err := mockstore.NewClient(t, "az", az.Config{}.New, fetch.Config{Dial: dial}).Put(key, hello)
	mockstore.WantError(t, err, fetch.ErrNetwork, "managed identity")
	m.WantRequests(t, "PUT", 0)
}

func TestAnEmptyAnswerOfTheMetadataServiceLetsNoWriteGoUnsigned(t *testing.T) {
	m, machine := onMachine(t)
	machine.Inject(mockstore.Answer(http.StatusOK, ""))
	mockstore.WantError(t, connect(t, az.Config{}).Put(key, hello), fetch.ErrNetwork, "managed identity")
	m.WantRequests(t, "PUT", 0)
}

func TestATokenInPlaceOfItsPathIsNotShown(t *testing.T) {
	onMachine(t)
	for name, value := range map[string]string{"TENANT_ID": "tenant", "CLIENT_ID": "app", "FEDERATED_TOKEN_FILE": "eyJ.top-secret"} {
		t.Setenv("AZURE_"+name, value)
	}
	c := connect(t, az.Config{})
	err := c.Put(key, hello)
	mockstore.WantError(t, err, schemes.ErrLogin, "seems to hold its content")
	c.WantHidden("top-secret", err)
}
