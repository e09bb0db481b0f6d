package sftp

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"
	"unicode"
)

// expand fills in the tokens of a ProxyCommand or ProxyJump. A host or a user
// may come from a stranger's link, and no quoting suits every place where a
// token can stand, so only a plain word is let through.
func (d destination) expand(text string) (string, error) {
	values := map[string]string{"h": d.host, "n": d.alias, "k": d.alias, "p": d.port, "r": d.user}
	var expanded strings.Builder
	for {
		before, after, found := strings.Cut(text, "%")
		expanded.WriteString(before)
		if !found {
			return expanded.String(), nil
		}
		token := after[:min(1, len(after))]
		value, known := values[token]
		switch {
		case !known && token != "%":
			return "", fmt.Errorf("%w: the SSH config: a proxy has the unknown token %q", fs.ErrInvalid, "%"+token)
		case known && !isPlainWord(value):
			return "", fmt.Errorf("%w: the host or user for %%%s has a character that is not safe to give to an SSH proxy", fs.ErrInvalid, token)
		}
		expanded.WriteString(cmp.Or(value, "%"))
		text = after[1:]
	}
}

// isPlainWord reports text that neither a shell nor an option parser would act on.
func isPlainWord(text string) bool {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+@:", r)
	}
	return text != "" && text[0] != '-' && !strings.ContainsFunc(text, special)
}
