package gs_test

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/mockstore"
	"github.com/fetch/fetch/schemes/gs"
)

func TestALinkIsSignedWithTheServiceAccountsKey(t *testing.T) {
	newCloud(t).logInAsService()
	client := mockstore.NewClient(t, "gs", gs.Config{}.New, fetch.Config{})
	link, err := client.Presign(t.Context(), http.MethodPut, "gs://data/a b/c+d", time.Minute)
	mockstore.Must(t, err)
	date := link.Expires.Add(-time.Minute).Format("20060102T150405Z")
	query := "X-Goog-Algorithm=GOOG4-RSA-SHA256&X-Goog-Credential=me%40example.org%2F" + date[:8] + "%2Fauto%2Fstorage%2Fgoog4_request" +
		"&X-Goog-Date=" + date + "&X-Goog-Expires=60&X-Goog-SignedHeaders=host"
	encoded, ok := strings.CutPrefix(link.URL, "https://storage.googleapis.com/data/a%20b/c%2Bd?"+query+"&X-Goog-Signature=")
	if !ok {
		t.Fatalf("got %s", link.URL)
	}
	request := sha256.Sum256([]byte("PUT\n/data/a%20b/c%2Bd\n" + query + "\nhost:storage.googleapis.com\n\nhost\nUNSIGNED-PAYLOAD"))
	signed := sha256.Sum256(fmt.Appendf(nil, "GOOG4-RSA-SHA256\n%s\n%s/auto/storage/goog4_request\n%x", date, date[:8], request))
	block, _ := pem.Decode(privateKey())
	private, _ := x509.ParsePKCS1PrivateKey(block.Bytes)
	signature, _ := hex.DecodeString(encoded)
	mockstore.Must(t, rsa.VerifyPKCS1v15(&private.PublicKey, crypto.SHA256, signed[:], signature))

	_, err = client.Presign(t.Context(), http.MethodGet, key, 8*24*time.Hour)
	mockstore.WantError(t, err, fs.ErrInvalid, "7 days")
}

func TestOnlyAServiceAccountSigns(t *testing.T) {
	g := newCloud(t)
	g.logInWithGcloud()
	_, err := g.client(fetch.Config{}).Presign(t.Context(), http.MethodGet, key, 0)
	mockstore.WantError(t, err, fs.ErrPermission, "a service account's key", "came from gcloud")
	g.logInAsService()
	_, err = g.client(fetch.Config{Policy: fetch.Policy{NoAmbientCredentials: true}}).Presign(t.Context(), http.MethodGet, key, 0)
	mockstore.WantError(t, err, fs.ErrPermission, "are not allowed")
}

func TestBucketsAreListedByProject(t *testing.T) {
	g := newCloud(t)
	for _, name := range []string{"GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT", "GCLOUD_PROJECT"} {
		t.Setenv(name, "")
	}
	server := mockstore.Start(t, func(w http.ResponseWriter, r *http.Request) {
		token := r.URL.Query().Get("pageToken")
		next := map[string]string{"": "2"}[token]
		fmt.Fprintf(w, `{"kind": "storage#buckets", "nextPageToken": %q, "items": [{"name": %q}]}`, next, r.URL.Query().Get("project")+token)
	})
	client := mockstore.NewClient(t, "gs", gs.Config{Endpoint: server.URL}.New, fetch.Config{})
	_, err := client.Names("gs://")
	mockstore.WantError(t, err, fs.ErrInvalid, "GOOGLE_CLOUD_PROJECT")
	g.nameFile(fmt.Sprintf(`{"type": "service_account", "project_id": "own", "client_email": "me@example.org", "private_key": %q, "token_uri": %q}`, privateKey(), g.issuer.URL))
	client = mockstore.NewClient(t, "gs", gs.Config{Endpoint: server.URL}.New, fetch.Config{})
	client.WantNames("gs://", []string{"own/", "own2/"})
	t.Setenv("GOOGLE_CLOUD_PROJECT", "named")
	client.WantNames("gs://", []string{"named/", "named2/"})
}
