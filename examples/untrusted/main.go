// Command untrusted is a service that gives the SHA-256 of any public URL. It
// reads no local file, reaches no private address, and bounds size and time.
//
//	go run ./examples/untrusted &
//	fetch cat 'localhost:8080/?url=https://example.org/'
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"time"

	"github.com/fetch/fetch"
)

func main() {
	client, err := fetch.New(config())
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("localhost:8080", hasher{client}))
}

func config() fetch.Config {
	policy := fetch.Untrusted()
	policy.MaxSize = 10 << 20
	return fetch.Config{Policy: policy, Attempts: 2}
}

type hasher struct{ client *fetch.Client }

func (h hasher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A slow server never stalls, so only a deadline bounds it.
	ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
	defer cancel()
	switch digest, err := h.digest(ctx, r.FormValue("url")); {
	case err == nil:
		fmt.Fprintf(w, "%x\n", digest)
	case errors.Is(err, fetch.ErrBlocked), errors.Is(err, fetch.ErrTooLarge), errors.Is(err, fetch.ErrUnknownScheme), errors.Is(err, fs.ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

func (h hasher) digest(ctx context.Context, url string) ([]byte, error) {
	resource, err := h.client.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	defer resource.Close()
	hash := sha256.New()
	_, err = resource.WriteTo(hash)
	return hash.Sum(nil), err
}
