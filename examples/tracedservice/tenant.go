package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"sync/atomic"

	"github.com/fetch/fetch/uri"
)

type tenant struct {
	name     string
	jar      http.CookieJar
	renewals atomic.Int64
}

func newTenant(name string) *tenant {
	jar, _ := cookiejar.New(nil) // it never fails
	return &tenant{name: name, jar: jar}
}

// authorize counts where a real one would ask an identity provider for a new token.
func (t *tenant) authorize(_ context.Context, _ *uri.URL, refused error) (http.Header, error) {
	if refused != nil {
		t.renewals.Add(1)
	}
	return http.Header{"Authorization": {fmt.Sprintf("Bearer %s-%d", t.name, t.renewals.Load())}}, nil
}
