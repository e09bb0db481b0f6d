package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// ErrUnset reports a variable that has no value.
var ErrUnset = errors.New("is empty or not set")

// Without braces a name is in capitals, so that most dollars in a password stay as they are.
var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(\$|\{\w+\}|[A-Z_][A-Z0-9_]*\b)`) })

// Expand replaces $NAME and ${NAME} by the variables' values, and $$ by a dollar.
func Expand(value string, getenv func(string) string) (expanded string, err error) {
	if !strings.Contains(value, "$") {
		return value, nil
	}
	expanded = reference().ReplaceAllStringFunc(value, func(match string) string {
		if match == "$$" {
			return "$"
		}
		name := strings.Trim(match, "${}")
		content := getenv(name)
		if content == "" {
			err = fmt.Errorf("the variable %s %w", name, ErrUnset)
		}
		return content
	})
	return expanded, err
}
