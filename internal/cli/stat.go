package cli

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/uri"
)

func (a *app) statCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stat [flags] URL...", Short: "Show a URL's size, time, type and version", Example: "  fetch stat --json https://example.org/a.iso"}
	return a.command(cmd, a.withURLs((*session).stat))
}

func (s *session) stat(ctx context.Context) error {
	for i, t := range s.targets {
		var info fetch.Info
		err := t.err
		if err == nil {
			info, err = s.client.Stat(ctx, t.String(), s.options...)
		}
		if err == nil {
			err = s.printInfo(t.URL, info, i > 0)
		}
		s.outcome.fail(i, err)
	}
	return nil
}

type statJSON struct {
	URL       string  `json:"url"`
	Name      *string `json:"name"`
	Size      *int64  `json:"size"`
	Modified  *string `json:"modified"`
	MediaType *string `json:"media_type"`
	Version   *string `json:"version"`
	Ranges    bool    `json:"ranges"`
	Digest    *string `json:"digest"`
	// Headers is left out unless it is asked for.
	Headers http.Header `json:"headers,omitzero"`
}

func (s *session) printInfo(asked *uri.URL, info fetch.Info, separate bool) error {
	j := statJSON{info.URL.String(), orNull(s.flags.toUTF8(info.Name)), sizeOrNull(info.Size), timeOrNull(info.ModTime), orNull(info.MediaType), orNull(info.Version), info.Ranges, orNull(info.Digest), nil}
	if s.flags.showHeaders {
		j.Headers = s.withoutSecrets(asked, info.Header)
	}
	if s.flags.json {
		return writeJSON(os.Stdout, j)
	}
	var size string
	if info.Size >= 0 {
		size = fmt.Sprintf("%d (%s)", info.Size, humanize.IBytes(uint64(info.Size)))
	}
	if info.Mode.IsDir() {
		info.MediaType = "folder"
	}
	fields := []field{
		{"url", j.URL}, {"name", s.flags.toUTF8(info.Name)}, {"size", size}, {"modified", formatTime(info.ModTime)},
		{"type", info.MediaType}, {"version", info.Version}, {"digest", info.Digest}, {"ranges", yesOrNo(info.Ranges)},
	}
	for _, name := range slices.Sorted(maps.Keys(j.Headers)) {
		for _, value := range j.Headers[name] {
			fields = append(fields, field{"header", name + ": " + value})
		}
	}
	return printFields(separate, fields)
}

var (
	secretField = lazyregexp.New(`(?i)token|secret|password|signature|authorization|key$`)
	queryValue  = lazyregexp.New(`([?&][^=&\s]+=)[^&\s>"]+`)
)

// withoutSecrets masks the cookies and tokens that a reply gives, and what it echoes of the request.
func (s *session) withoutSecrets(asked *uri.URL, header http.Header) http.Header {
	user, password, _ := strings.Cut(s.flags.user, ":")
	secrets := secret.Of(asked, fetch.Credential{User: user, Password: password}, s.header)
	for _, origin := range s.origins {
		secrets = append(secrets, secret.Of(asked, origin.Credential, origin.Header)...)
	}
	shown := http.Header{}
	for name, values := range header {
		for _, value := range values {
			if cookie, _, found := strings.Cut(value, "="); found && name == "Set-Cookie" {
				value = cookie + "=***"
			}
			if secretField().MatchString(name) {
				value = "***"
			}
			value = queryValue().ReplaceAllString(value, "$1***")
			shown[name] = append(shown[name], s.flags.toUTF8(secrets.Mask(value)))
		}
	}
	return shown
}
