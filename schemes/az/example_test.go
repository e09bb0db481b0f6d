package az_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes/az"
)

// A program can name the account itself, in place of the usual variables.
func ExampleConfig() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "the store was asked for ", r.RequestURI)
	}))
	defer server.Close()

	config := az.Config{ConnectionString: "BlobEndpoint=" + server.URL + ";SharedAccessSignature=sv=2022-11-02&sig=c2ln"}
	registry := fetch.NewRegistry()
	if err := registry.Register("az", config.New); err != nil {
		log.Print(err)
		return
	}
	client, err := fetch.New(fetch.Config{Registry: registry})
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	resource, err := client.Open(context.Background(), "az://data/logs/part#1")
	if err != nil {
		log.Print(err)
		return
	}
	defer resource.Close()
	content, err := io.ReadAll(resource)
	fmt.Println(string(content), err)
	// Output: the store was asked for /data/logs%2Fpart%231?sig=c2ln&sv=2022-11-02 <nil>
}
