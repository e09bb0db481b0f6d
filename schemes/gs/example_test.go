package gs_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes/gs"
)

// A program can name the endpoint and give tokens itself, in place of the usual variables.
func ExampleConfig() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "the store was asked for ", r.RequestURI)
	}))
	defer server.Close()

	config := gs.Config{
		Endpoint: server.URL,
		Token:    func(context.Context) (string, error) { return "token", nil },
	}
	registry := fetch.NewRegistry()
	if err := registry.Register("gs", config.New); err != nil {
		log.Print(err)
		return
	}
	client, err := fetch.New(fetch.Config{Registry: registry})
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	resource, err := client.Open(context.Background(), "gs://data/logs/part#1")
	if err != nil {
		log.Print(err)
		return
	}
	defer resource.Close()
	content, err := io.ReadAll(resource)
	fmt.Println(string(content), err)
	// Output: the store was asked for /storage/v1/b/data/o/logs%2Fpart%231?alt=media <nil>
}
