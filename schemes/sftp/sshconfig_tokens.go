package sftp

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/fetch/fetch/internal/base/lazyregexp"
)

// remoteTokens are the letters of the tokens whose values may come from an untrusted URL.
const remoteTokens = "hknpr"

var (
	inCommands = lazyregexp.New(`%.?`)
	inPaths    = lazyregexp.New(`%.?|\$\{[^}]*\}`)
)

// ExpandCommand fills in the tokens of a command or a ProxyJump. No quoting is safe
// in every position of a command, so a value from a URL must be a plain word.
func (s *settings) ExpandCommand(text string) (string, error) {
	return substitute(inCommands(), text, func(token string) (string, error) {
		value, err := s.token(token)
		isUntrusted := err == nil && strings.ContainsAny(token, remoteTokens) && !s.isTrusted(token)
		if isUntrusted && !isPlainWord(value) {
			return "", fmt.Errorf("the host or user for %s has a character that is not safe to give to a command", token)
		}
		return value, err
	})
}

// isTrusted reports whether any special character in a token's value must come from the user's own config, and not
// from the URL.
func (s *settings) isTrusted(token string) bool {
	if token == "%r" {
		return s.query.User == ""
	}
	return isPlainWord(s.Alias())
}

// ExpandPath fills in a leading "~", tokens and ${VARIABLES}.
func (s *settings) ExpandPath(text string) (string, error) {
	path, err := substitute(inPaths(), text, func(token string) (string, error) {
		if token[0] == '$' {
			return variable(strings.Trim(token, "${}"))
		}
		value, err := s.token(token)
		leavesFolder := value == ".." || strings.Contains(value, "/") || strings.Contains(value, `..\`)
		if strings.ContainsAny(token, remoteTokens) && leavesFolder {
			return "", fmt.Errorf("the host or user for %s is not safe to put in a path", token)
		}
		return value, err
	})
	if strings.HasPrefix(text, "~") {
		path = s.expandHome(path)
	}
	return path, err
}

// substitute replaces each token in text by what valueOf gives, and returns the first error.
func substitute(tokens *regexp.Regexp, text string, valueOf func(token string) (string, error)) (_ string, failure error) {
	expanded := tokens.ReplaceAllStringFunc(text, func(token string) string {
		value, err := valueOf(token)
		failure = cmp.Or(failure, err)
		return value
	})
	return expanded, failure
}

func variable(name string) (string, error) {
	value, set := os.LookupEnv(name)
	if !set {
		return "", fmt.Errorf("the variable %s is not set", name)
	}
	return value, nil
}

// expandHome replaces a leading "~" or "~user" by that home folder.
func (s *settings) expandHome(path string) string {
	first, rest, _ := strings.Cut(filepath.ToSlash(path), "/")
	name, isHome := strings.CutPrefix(first, "~")
	if !isHome {
		return path
	}
	if name == "" {
		return filepath.Join(s.query.Home, rest)
	}
	owner, err := user.Lookup(name)
	if err != nil {
		return path
	}
	return filepath.Join(owner.HomeDir, rest)
}

// token returns the value of a token such as "%h".
func (s *settings) token(token string) (string, error) {
	local, _ := os.Hostname()
	shortLocal, _, _ := strings.Cut(local, ".")
	jump, _ := s.Proxy()
	value, known := map[string]string{
		"%%": "%",
		"%C": fmt.Sprintf("%x", sha1.Sum([]byte(local+s.HostName()+s.Port()+s.User()+jump))),
		"%d": s.query.Home,
		"%h": s.HostName(),
		"%i": strconv.Itoa(os.Getuid()),
		"%j": jump,
		"%k": cmp.Or(s.Value("HostKeyAlias"), s.Alias()),
		"%L": shortLocal,
		"%l": local,
		"%n": s.Alias(),
		"%p": s.Port(),
		"%r": s.User(),
		"%u": s.query.LocalUser,
	}[token]
	if !known {
		return "", fmt.Errorf("the token %q is unknown", token)
	}
	return value, nil
}

// isPlainWord reports whether text has nothing that a shell or an option parser would act on.
func isPlainWord(text string) bool {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+@:", r)
	}
	return text != "" && text[0] != '-' && !strings.ContainsFunc(text, special)
}
