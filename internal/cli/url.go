package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/printable"
	"github.com/fetch/fetch/uri"
)

func (a *app) urlCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "url [flags] URL...", Short: "Explain a URL without opening it", Example: `  fetch url 'https://ann@bücher.example/a%20b?q=1#top'
  fetch url --json --base http://example.org/index/pagina1 pagina2
  fetch url --relative-to http://example.org/a/b http://example.org/a/c`}
	return a.command(cmd, a.explainURLs)
}

func (a *app) explainURLs(_ context.Context, args []string) error {
	if len(args) == 0 {
		return errNoURL
	}
	f, e := a.flags, urlExplainer{a.flags}
	client, err := fetch.New(fetch.Config{Registry: a.registry, Charset: f.charset, Proxy: "direct"})
	if err != nil {
		return err
	}
	defer client.Close()
	l := locator{registry: a.registry, resolve: func(base *uri.URL, text string) (*uri.URL, error) {
		if u, err := client.Resolve(base, text); err == nil {
			return u, nil
		}
		return uri.Parser{Charset: f.charset}.Resolve(base, text) // a URL that cannot be opened can still be explained
	}}
	base, err := e.flagURL(l, "base", f.base)
	if err != nil {
		return err
	}
	from, err := e.flagURL(l, "relative-to", f.relativeTo)
	if err != nil {
		return err
	}
	for i, arg := range args {
		u, err := e.readURL(l.withBase(base), arg)
		switch {
		case err != nil:
		case f.json:
			err = writeJSON(os.Stdout, e.describeURL(u, from))
		case from != nil:
			_, err = fmt.Println(printable.Line(maskPassword(u, u.RelativeTo(from))))
			err = fault.Local(err)
		default:
			err = printFields(i > 0, e.urlFields(u))
		}
		a.outcome.fail(i, err)
	}
	return nil
}

// urlExplainer parses URLs and breaks them into their parts, for the url command.
type urlExplainer struct{ flags *flags }

func (e urlExplainer) flagURL(l locator, name, value string) (*uri.URL, error) {
	if e.flags.given(name) == "" {
		return nil, nil
	}
	u, err := e.readURL(l, value)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", name, err)
	}
	return u, nil
}

func (e urlExplainer) readURL(l locator, text string) (*uri.URL, error) {
	if e.flags.strict {
		return uri.Parser{Strict: true, Charset: e.flags.charset}.Resolve(l.base, text)
	}
	return l.locate(text)
}

type urlJSON struct {
	Href        string      `json:"href"`
	Scheme      string      `json:"scheme"`
	User        *string     `json:"user"`
	Password    *string     `json:"password"`
	Host        *string     `json:"host"`
	HostUnicode *string     `json:"host_unicode"`
	Port        *int        `json:"port"`
	Path        string      `json:"path"`
	Segments    []string    `json:"segments"`
	Query       *string     `json:"query"`
	Params      [][2]string `json:"params"`
	Fragment    *string     `json:"fragment"`
	IRI         string      `json:"iri"`
	Relative    *string     `json:"relative,omitempty"`
}

func (e urlExplainer) describeURL(u, from *uri.URL) urlJSON {
	j := urlJSON{
		Href: u.String(), Scheme: u.Scheme(), User: orNull(e.flags.toUTF8(u.User())), Password: orNull(e.flags.toUTF8(u.Password())),
		Host: orNull(u.Host()), HostUnicode: orNull(u.HostUnicode()), Port: orNull(u.Port()), Path: u.Path(), IRI: u.IRI(),
		Segments: []string{}, Params: [][2]string{},
	}
	for _, segment := range u.Segments() {
		j.Segments = append(j.Segments, e.flags.toUTF8(segment))
	}
	for _, param := range u.Params() {
		j.Params = append(j.Params, [2]string{e.flags.toUTF8(param.Name), e.flags.toUTF8(param.Value)})
	}
	if u.HasQuery() {
		j.Query = new(u.Query())
	}
	if u.HasFragment() {
		j.Fragment = new(e.flags.toUTF8(uri.Unescape(u.Fragment())))
	}
	if from != nil {
		j.Relative = new(u.RelativeTo(from))
	}
	return j
}

func (e urlExplainer) urlFields(u *uri.URL) []field {
	j := e.describeURL(u, nil)
	fields := []field{{"url", maskPassword(u, j.Href)}}
	if j.IRI != j.Href {
		fields = append(fields, field{"iri", maskPassword(u, j.IRI)})
	}
	host, port, password := u.Host(), "", ""
	if u.HostUnicode() != host {
		host += " (" + u.HostUnicode() + ")"
	}
	if j.Port != nil {
		port = strconv.Itoa(*j.Port)
	}
	if j.Password != nil {
		password = "***"
	}
	fields = append(fields, []field{{"scheme", j.Scheme}, {"user", e.flags.toUTF8(u.User())}, {"password", password}, {"host", host}, {"port", port}, {"path", j.Path}}...)
	for _, segment := range j.Segments {
		fields = append(fields, field{"  segment", segment})
	}
	fields = append(fields, field{"query", u.Query()})
	for _, param := range j.Params {
		fields = append(fields, field{"  param", param[0] + " = " + param[1]})
	}
	return append(fields, field{"fragment", e.flags.toUTF8(uri.Unescape(u.Fragment()))})
}

// maskPassword hides the password in text, a form of u. A serialised login has
// no raw colon or @ but its separators.
func maskPassword(u *uri.URL, text string) string {
	before, authority, _ := strings.Cut(text, "//")
	login, after, found := strings.Cut(authority, "@")
	hasLogin := found && (before == "" || before == u.Scheme()+":")
	if u.Password() == "" || !hasLogin {
		return text
	}
	user, _, _ := strings.Cut(login, ":")
	return before + "//" + user + ":***@" + after
}
