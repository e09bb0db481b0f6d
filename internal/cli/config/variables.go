package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fetch/fetch/internal/base/lazyregexp"
)

// ErrUnset reports a variable that has no value.
var ErrUnset = errors.New("is empty or not set")

// Without braces a name is in capitals, so that most dollars in a password stay as they are.
var reference = lazyregexp.New(`\$(\$|\{\w+\}|[{(]|[A-Z_][A-Z0-9_]*\b)`)

var errShell = errors.New("a variable is $NAME or ${NAME}, with none of a shell's other forms; $$ is a dollar")

// Expand replaces $NAME and ${NAME} by the variables' values, and $$ by a dollar.
func Expand(value string, getenv func(string) string) (string, error) {
	if !strings.Contains(value, "$") {
		return value, nil
	}
	var expanded strings.Builder
	var done int
	for _, span := range reference().FindAllStringIndex(value, -1) {
		before, match := value[done:span[0]], value[span[0]:span[1]]
		name := strings.Trim(match, "${}")
		content := getenv(name)
		startsWord := before == "" || strings.ContainsAny(before[len(before)-1:], " :=/@")
		switch {
		case match == "$$":
			content = "$"
		case match == "${", match == "$(":
			return "", errShell
		case content == "" && !startsWord && match[1] != '{': // the name may be a piece of a password
			return "", fmt.Errorf("a variable in it %w; $$ is a dollar", ErrUnset)
		case content == "":
			return "", fmt.Errorf("the variable %s %w", name, ErrUnset)
		}
		expanded.WriteString(before + content)
		done = span[1]
	}
	return expanded.String() + value[done:], nil
}
