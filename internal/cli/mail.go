package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

func (a *app) mailCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "mail [flags] MAILTO", Short: "Compose the message of a mailto URL; only --send sends it", Example: `  fetch mail 'mailto:ann@example.org?subject=Report' --attach report.pdf > draft.eml
  fetch mail 'mailto:ann@example.org?subject=Hello' --open
  fetch mail mailto:ann@example.org --from bob@example.org --body-file note.txt --send --smtp smtp://bob@mail.example.org`}
	return a.command(cmd, func(ctx context.Context, args []string) error {
		if len(args) != 1 {
			return usage("write %s mail with one mailto URL", a.build.name())
		}
		if a.flags.send && a.flags.from == "" {
			return usage("--send needs --from")
		}
		return a.mail(ctx, args[0])
	})
}

func (a *app) mail(ctx context.Context, arg string) error {
	f := a.flags
	ml := mailer{f, a.screen}
	m, err := ml.compose(ctx, arg)
	if err != nil {
		return err
	}
	if f.send {
		return ml.send(ctx, m)
	}
	content, err := m.Compose()
	switch {
	case err != nil:
		return err
	case f.open:
		return openDraft(m, content)
	case f.output == "" || f.output == "-":
		_, err = os.Stdout.Write(content)
		return fault.Local(err)
	}
	target, err := fileURL(f.output)
	if err != nil {
		return err
	}
	return a.withSession(ctx, nil, func(s *session, ctx context.Context) error {
		_, err := s.client.Upload(ctx, target.String(), bytes.NewReader(content))
		return err
	})
}

// mailer builds a message from a mailto URL and the flags, and sends it.
type mailer struct {
	flags  *flags
	screen *screen
}

func (ml mailer) compose(ctx context.Context, arg string) (*mailto.Message, error) {
	f := ml.flags
	if !hasScheme(arg) && strings.Contains(arg, "@") {
		arg = "mailto:" + arg
	}
	u, err := uri.Parse(arg)
	if err != nil {
		return nil, err
	}
	m, err := mailto.Parse(u)
	if err != nil {
		return nil, err
	}
	m.From = f.from
	if len(m.Ignored) > 0 {
		ml.screen.warn("left out fields that a link may not set: " + strings.Join(m.Ignored, ", "))
	}
	if f.bodyFile != "" {
		body, err := readInput(ctx, f.bodyFile, readText)
		if err != nil {
			return nil, err
		}
		if m.Body != "" {
			ml.screen.warn("--body-file takes the place of the URL's body")
		}
		m.Body = string(body)
	}
	for _, name := range f.attachments {
		content, err := readFile(name, readBytes)
		if err != nil {
			return nil, err
		}
		m.Attachments = append(m.Attachments, mailto.Attachment{Name: filepath.Base(name), Content: content})
	}
	return m, nil
}

// openDraft opens the message in the desktop's mail program: as a mailto URL if one can hold it, and otherwise
// as a file. The URL is rebuilt from m, so it has none of the fields that parsing ignored.
func openDraft(m *mailto.Message, content []byte) error {
	browser.Stdout = os.Stderr
	u, err := m.URL()
	needsFile := m.From != "" || len(m.Attachments) > 0
	if fitsURL := err == nil && len(u.String()) <= maxDraftURL; fitsURL && !needsFile {
		return explainOpening(browser.OpenURL(u.String()))
	}
	file, err := os.CreateTemp("", "draft-*.eml")
	if err != nil {
		return fault.Local(err)
	}
	// With this field, mail programs open the file for editing.
	_, err = file.Write(append([]byte("X-Unsent: 1\r\n"), content...))
	if err = errors.Join(err, file.Close()); err != nil {
		return fault.Local(err)
	}
	return explainOpening(browser.OpenFile(file.Name()))
}

// maxDraftURL is the longest URL that Windows can pass to a mail program.
const maxDraftURL = 2000

func explainOpening(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("no mail program took the draft (%s); save it with -o draft.eml", err.Error())
}

func (ml mailer) send(ctx context.Context, m *mailto.Message) error {
	server := mailto.Server{Timeout: ml.flags.stallTimeout}
	var err error
	if server.URL, err = ml.smtpLogin(ctx); err != nil {
		return err
	}
	if server.TLS, err = ml.flags.tlsConfig(); err != nil {
		return err
	}
	if err := m.Send(ctx, server); err != nil {
		return &fetch.Error{Op: "send", URL: server.URL.Redacted(), Err: err}
	}
	ml.screen.note("sent to " + strings.Join(slices.Concat(m.To, m.Cc, m.Bcc), ", "))
	return nil
}

// smtpLogin returns --smtp with a password, if it has a user.
func (ml mailer) smtpLogin(ctx context.Context) (*uri.URL, error) {
	u, err := uri.Parse(ml.flags.smtp)
	if err != nil {
		return nil, fmt.Errorf("--smtp: %w", err)
	}
	if user, password, _ := strings.Cut(ml.flags.user, ":"); user != "" {
		u = u.WithUser(user, password)
	}
	if u.User() == "" || u.Password() != "" {
		return u, nil
	}
	lookup, err := readNetrc(ml.flags, ml.screen)
	if err != nil {
		return nil, err
	}
	if lookup != nil {
		if stored, ok := lookup(u); ok {
			return u.WithUser(stored.User, stored.Password), nil
		}
	}
	password, err := askPassword(ctx, u.User())
	return u.WithUser(u.User(), password), err
}
