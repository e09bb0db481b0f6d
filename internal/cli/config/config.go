// Package config reads the command's settings, in TOML.
//
// It knows no flag: the caller says which keys exist, and what their values mean.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/schemes"
)

// MaxSize is the longest file, in bytes. It holds the tables of a thousand hosts.
const MaxSize = 256 << 10

// File is the settings, in the order of their lines.
type File struct {
	Defaults []Setting
	Hosts    []*Host
}

// Host is a table such as [hosts."https://example.org"].
type Host struct {
	Name     string
	Line     int
	Settings []Setting
}

// Setting is a key and its values, as they would be typed after a flag.
type Setting struct {
	// Key is in lower case, with hyphens.
	Key    string
	Line   int
	Values []string
}

// Read returns the settings, or an error that has its line. No error quotes a value.
func Read(r io.Reader) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.Decode(r), MaxSize+1))
	switch {
	case err != nil:
		return nil, fault.Local(err)
	case len(text) > MaxSize:
		return nil, fault.New(schemes.ErrTooLarge, "larger than the limit of 256 KiB for settings")
	}
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	w := newWalker(text)
	var table []string
	for w.parser.NextExpression() {
		node := w.parser.Expression()
		switch node.Kind {
		case unstable.KeyValue:
			err = w.keyValue(table, node)
		case unstable.Table:
			table = w.pathOf(nil, node)
			_, err = w.enter(table)
		default:
			w.pathOf(nil, node)
			err = errNoSuchTable
		}
		if err != nil {
			return nil, fault.Invalid("line %d: %v", w.line, err)
		}
	}
	if w.parser.Error() != nil {
		return nil, syntaxError(text)
	}
	return &w.file, nil
}

// typographicChars are curly quotes and special spaces, which often come with text pasted from a web page.
const typographicChars = "“”‘’\u00a0\u200b\u202f\u3000"

// syntaxError returns the error for text that is not TOML. It runs the decoder, which unlike the parser reports the line.
func syntaxError(text []byte) error {
	var nothing struct{}
	failure, ok := errors.AsType[*toml.DecodeError](toml.Unmarshal(text, &nothing))
	if !ok {
		return fault.Invalid("it is not TOML")
	}
	line, _ := failure.Position()
	if lines := strings.Split(string(text), "\n"); line <= len(lines) && strings.ContainsAny(lines[max(line-1, 0)], typographicChars) {
		return fault.Invalid("line %d has a curly quote, or a space that is not a plain one, as pasted text often does; type it anew", line)
	}
	return fault.Invalid(`line %d is not TOML; write key = "text", 8 or true, and put a path with backslashes in 'single quotes'`, line)
}

var errNoSuchTable = errors.New(`the only tables are those of hosts, such as [hosts."https://example.org"]`)

// walker collects the settings from a parser's nodes.
type walker struct {
	parser   unstable.Parser
	lineEnds []int
	// line is that of the last key.
	line  int
	file  File
	hosts map[string]*Host
}

func newWalker(text []byte) *walker {
	w := &walker{hosts: map[string]*Host{}}
	w.parser.Reset(text)
	for offset, c := range text {
		if c == '\n' {
			w.lineEnds = append(w.lineEnds, offset)
		}
	}
	return w
}

func (w *walker) pathOf(table []string, node *unstable.Node) []string {
	path := slices.Clip(table)
	for keys := node.Key(); keys.Next(); {
		w.line = 1 + sort.SearchInts(w.lineEnds, int(keys.Node().Raw.Offset))
		path = append(path, string(keys.Node().Data))
	}
	return path
}

// enter returns the settings of a table, or nil for the one that only holds the hosts.
func (w *walker) enter(table []string) (*[]Setting, error) {
	switch {
	case len(table) == 0:
		return &w.file.Defaults, nil
	case slices.Contains([]string{"header", "headers"}, strings.ToLower(table[len(table)-1])):
		return nil, errors.New(`write header = ["Name: value"], and no table`)
	case !strings.EqualFold(table[0], "hosts"), len(table) > 2:
		return nil, errNoSuchTable
	case len(table) == 1:
		return nil, nil
	}
	name := table[1]
	if w.hosts[name] == nil {
		w.hosts[name] = &Host{Name: name, Line: w.line}
		w.file.Hosts = append(w.file.Hosts, w.hosts[name])
	}
	return &w.hosts[name].Settings, nil
}

func (w *walker) keyValue(table []string, node *unstable.Node) error {
	path := w.pathOf(table, node)
	if node.Value().Kind == unstable.InlineTable {
		return w.inlineTable(path, node.Value())
	}
	last := len(path) - 1
	settings, err := w.enter(path[:last])
	if settings == nil {
		return cmp.Or(err, errNoSuchTable)
	}
	setting := Setting{Key: strings.ToLower(strings.ReplaceAll(path[last], "_", "-")), Line: w.line}
	if i := slices.IndexFunc(*settings, func(s Setting) bool { return s.Key == setting.Key }); i >= 0 {
		return fmt.Errorf("%.40q is set on line %d too; several values go in one list, as in [\"a\", \"b\"]", setting.Key, (*settings)[i].Line)
	}
	if len(*settings) == maxKeys {
		return fmt.Errorf("a table has more than %d keys", maxKeys)
	}
	setting.Values, err = valuesOf(node.Value())
	*settings = append(*settings, setting)
	return err
}

// maxKeys limits the keys of one table. There are fewer flags than that.
const maxKeys = 200

func (w *walker) inlineTable(path []string, table *unstable.Node) error {
	_, err := w.enter(path)
	for members := table.Children(); err == nil && members.Next(); {
		err = w.keyValue(path, members.Node())
	}
	return err
}

func valuesOf(node *unstable.Node) (values []string, err error) {
	if node.Kind != unstable.Array {
		value, err := textOf(node)
		return []string{value}, err
	}
	for items := node.Children(); items.Next(); {
		value, err := textOf(items.Node())
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func textOf(node *unstable.Node) (string, error) {
	switch node.Kind {
	case unstable.String, unstable.Bool:
		return string(node.Data), nil
	case unstable.Integer, unstable.Float:
		return strings.ReplaceAll(string(node.Data), "_", ""), nil
	}
	return "", errors.New("a value is text in quotes, a number, true, false, or a list of those")
}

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
