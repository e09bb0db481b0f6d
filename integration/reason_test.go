package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestARefusalHasTheServersReasonAndNoSecret(t *testing.T) {
	const token = "open/sesame+0123456789"
	long := strings.Repeat("x", 190)
	for body, want := range map[string]string{
		"Forbidden\n": "403 Forbidden",
		"<html><title>403 Forbidden</title><h1>403 Forbidden</h1><hr>nginx": "403 Forbidden",
		"Forbidden in your country":                                         "403 Forbidden: Forbidden in your country",
		"No\x1b[2J way\u202e":                                               `403 Forbidden: No\x1b[2J way\u202e`,
		`{"message": "open\/sesame\u002b0123456789 is wrong"}`:              "403 Forbidden: *** is wrong",
		long + token: "403 Forbidden: " + long + "***",
	} {
		server := webtest.Start(t, reply(http.StatusForbidden, []byte(body)))
		client := newClient(t, fetch.Config{Origins: map[string]fetch.OriginConfig{server.URL: {Header: http.Header{"x-key": {token}}}}})
		if _, err := readAll(t.Context(), client, server.URL); err == nil || !strings.HasSuffix(err.Error(), ": "+want) {
			t.Errorf("%q gave %v; want %s", body, err, want)
		}
	}
}
