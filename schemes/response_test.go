package schemes_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func TestALoggedDescriptionShowsNoSecret(t *testing.T) {
	u, _ := uri.Parse("https://example.org/report?sig=hunter2")
	header := http.Header{"Set-Cookie": {"session=hunter2"}}
	info, reply := schemes.Info{URL: u, Name: "a\x1b[2J", Header: header}, schemes.Reply{URL: u, Header: header}
	for _, value := range []slog.LogValuer{info, &info, reply} {
		var asJSON, asText strings.Builder
		slog.New(slog.NewJSONHandler(&asJSON, nil)).InfoContext(t.Context(), "got", "value", value)
		slog.New(slog.NewTextHandler(&asText, nil)).InfoContext(t.Context(), "got", "value", value, "all", []slog.LogValuer{value})
		for _, line := range []string{asJSON.String(), asText.String(), fmt.Sprintf("%+v", value)} {
			if strings.Contains(line, "hunter2") || strings.Contains(line, "\x1b") || !strings.Contains(line, "https://example.org/report") {
				t.Errorf("%T is logged as %q", value, line)
			}
		}
	}
	if got := (schemes.Info{}).String(); !strings.HasPrefix(got, `{url=""`) {
		t.Errorf("the zero value is %s", got)
	}
}
