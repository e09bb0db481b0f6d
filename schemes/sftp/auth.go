package sftp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch/internal/base/lazyregexp"
)

const (
	byKey      = "publickey"
	byPrompt   = "keyboard-interactive"
	byPassword = "password"
	// maxPrompts bounds the rounds of one keyboard-interactive login.
	maxPrompts = 16
)

var (
	asksForUser     = lazyregexp.New(`(?i)user|login|name`)
	asksForCode     = lazyregexp.New(`(?i)\b(code|token|otp)\b|one.time`)
	asksForPassword = lazyregexp.New(`(?i)password`)
	errUnanswered   = errors.New("unable to authenticate")
)

// authenticator chooses the methods of one login. It never sends a refused password again, by any method, since
// servers lock accounts.
type authenticator struct {
	user, password string
	// methods and keys are those yet to be tried, in order.
	methods []string
	keys    []ssh.Signer
	advice  string

	// sent says that the password has gone out, and has not been accepted.
	sent bool
	// steps counts the parts of the login that have been accepted.
	steps   int
	prompts int
	// last is the method that was tried last.
	last string
}

// methods returns the login methods that the config allows, in order. By default the password comes before keys,
// since refused keys use up the server's tries. As in ssh, prompts come before both: they can fail without the
// password being sent.
func (d destination) methods() []string {
	switches := map[string]string{byKey: "PubkeyAuthentication", byPrompt: "KbdInteractiveAuthentication", byPassword: "PasswordAuthentication"}
	order := cmp.Or(d.Value("PreferredAuthentications"), byPrompt+","+byPassword+","+byKey)
	return slices.DeleteFunc(strings.Split(order, ","), func(method string) bool {
		return switches[method] == "" || d.Is(switches[method], "no")
	})
}

// next is an [ssh.ClientConfig.AuthCallback]. It returns nil when nothing is left.
func (a *authenticator) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	if len(state.PartialSuccessMethods) > a.steps {
		a.steps = len(state.PartialSuccessMethods)
		a.sent = a.sent && a.last == byKey
	}
	at := slices.IndexFunc(a.methods, func(method string) bool {
		return slices.Contains(state.AllowedMethods, method) && a.canTry(method)
	})
	if at < 0 {
		a.adviseOn(state.AllowedMethods)
		return nil, nil
	}
	a.last = a.methods[at]
	if a.last == byKey {
		// One at a time, so that the rest are still tried if one fails to sign.
		key := a.keys[0]
		a.keys = a.keys[1:]
		return ssh.PublicKeys(key), nil
	}
	a.methods = slices.Delete(a.methods, at, at+1)
	if a.last == byPassword {
		a.sent = true
		return ssh.Password(a.password), nil
	}
	canSendPassword := slices.Contains(state.AllowedMethods, byPassword) && slices.Contains(a.methods, byPassword)
	return ssh.KeyboardInteractive(func(_, _ string, questions []string, echoed []bool) ([]string, error) {
		return a.answer(questions, echoed, canSendPassword)
	}), nil
}

func (a *authenticator) canTry(method string) bool {
	if method == byKey {
		return len(a.keys) > 0
	}
	return a.password != "" && !a.sent
}

// hasKeysLeft reports whether the login ended while some keys were still to be tried.
func (a *authenticator) hasKeysLeft() bool { return a.last == byKey && len(a.keys) > 0 }

// adviseOn records which further methods the server wants, if it accepted a first step.
func (a *authenticator) adviseOn(wanted []string) {
	if a.steps > 0 && !a.sent {
		a.advice = fmt.Sprintf("it accepted a first step, and also wants %.100q", strings.Join(wanted, " or "))
	}
}

// answer replies to keyboard-interactive prompts. It gives the password to one question only, and not to one about
// a one-time code if the password method can send it instead.
func (a *authenticator) answer(questions []string, echoed []bool, canSendPassword bool) ([]string, error) {
	a.prompts++
	if a.prompts > maxPrompts {
		return nil, errUnanswered
	}
	answers, sent := make([]string, len(questions)), a.sent
	for i, question := range questions {
		wantsUser := echoed[i] && asksForUser().MatchString(question) && !asksForPassword().MatchString(question)
		savesPassword := !sent && canSendPassword
		switch {
		case wantsUser:
			answers[i] = a.user
		case savesPassword && asksForCode().MatchString(question):
			// A blank answer makes the method fail cleanly. Not every server copes if it is abandoned.
		case sent:
			a.advice = fmt.Sprintf("it went on to ask %.100q", strings.ReplaceAll(question, a.password, "***"))
			return nil, errUnanswered
		default:
			answers[i], sent = a.password, true
		}
	}
	a.sent = sent
	return answers, nil
}
