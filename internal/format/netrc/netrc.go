// Package netrc reads .netrc files.
//
// It assumes that the file is the user's own, and leaves to its caller where a
// login may be sent.
package netrc

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/quoted"
	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// File holds the logins of each machine, and under "" the default ones.
type File map[string][]*entry

type entry struct {
	schemes.Credential
	// services has the values of "port" and "protocol". Each is a number or a name.
	services []string
}

// schemesOf has the service names that stand for other schemes than their own. It has
// the ports of mail too, since an smtp URL has no default one.
var schemesOf = map[string][]string{
	"http": {"https"}, "ftp": {"ftps", "ftpes"}, "ftps": {"ftpes"}, "ssh": {"sftp"},
	"smtp": {"smtps"}, "submission": {"smtp"}, "submissions": {"smtps"}, "25": {"smtp"}, "587": {"smtp"}, "465": {"smtps"},
}

// serves reports that the entry names no other port or protocol than u's.
func (e *entry) serves(u *uri.URL) bool {
	for _, service := range e.services {
		isScheme := service == u.Scheme() || slices.Contains(schemesOf[service], u.Scheme())
		if !isScheme && service != strconv.Itoa(u.Port()) {
			return false
		}
	}
	return true
}

// Lookup returns the login for u's host, or else the default one. If u names a
// user, only that user's login will do. One with a port or a protocol is for that alone.
func (f File) Lookup(u *uri.URL) (schemes.Credential, bool) {
	for _, machine := range []string{u.Address(), u.Host(), u.HostUnicode(), ""} {
		for _, login := range f[machine] {
			switch {
			case !login.serves(u):
			case u.User() == "":
				return schemes.Credential{User: login.User, Password: login.Password, Fallback: machine == ""}, true
			case u.User() == login.User, login.User == "":
				return schemes.Credential{User: u.User(), Password: login.Password}, true
			}
		}
	}
	return schemes.Credential{}, false
}

// Parse reads a file. An error gives the line's number, never its text.
func Parse(r io.Reader) (File, error) {
	p := parser{file: File{}}
	var last int
	for line, err := range textfile.Lines(r) {
		if err != nil {
			return nil, err
		}
		if problem := p.line(textfile.Trim(line.Text)); problem != "" {
			return nil, fault.Invalid("line %d: %s", line.Number, problem)
		}
		last = line.Number
	}
	if p.keyword != "" {
		return nil, fault.Invalid("line %d: %q has no value", last, p.keyword)
	}
	return p.file, nil
}

type parser struct {
	file    File
	login   *entry
	keyword string // whose value comes next
	inMacro bool
}

func (p *parser) line(text string) (problem string) {
	if p.inMacro {
		p.inMacro = text != ""
		return ""
	}
	for text != "" && problem == "" {
		// A password may start with "#", so a comment starts only where a keyword could.
		if isComment := text[0] == '#' && p.keyword == ""; isComment || p.inMacro {
			break
		}
		token, rest, closed := cutToken(text)
		if !closed {
			return "a quote is not closed"
		}
		text = textfile.Trim(rest)
		if p.keyword == "" {
			problem = p.start(strings.ToLower(token))
		} else {
			p.set(token)
		}
	}
	return problem
}

func (p *parser) start(keyword string) (problem string) {
	switch keyword {
	case "default":
		p.addMachine("")
	case "macdef":
		p.inMacro = true
	case "login", "user", "password", "account", "port", "protocol":
		if p.login == nil {
			return `a login comes before any "machine"`
		}
		fallthrough
	case "machine":
		p.keyword = keyword
	default:
		return "expected machine, default, login or password; put a value with spaces in double quotes"
	}
	return ""
}

func (p *parser) set(value string) {
	switch p.keyword {
	case "machine":
		p.addMachine(strings.ToLower(value))
	case "login", "user":
		p.login.User = value
	case "password":
		p.login.Password = value
	case "port", "protocol":
		p.login.services = append(p.login.services, strings.ToLower(value))
	}
	p.keyword = ""
}

func (p *parser) addMachine(name string) {
	p.login = new(entry)
	p.file[name] = append(p.file[name], p.login)
}

// cutToken reads a word, or a quoted string in which a backslash escapes.
func cutToken(text string) (token, rest string, closed bool) {
	if text[0] == '"' {
		return quoted.Cut(text)
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], text[end:], true
	}
	return text, "", true
}
