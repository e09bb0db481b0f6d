package mailto

import (
	"net/mail"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/quoted"
	"github.com/fetch/fetch/uri"
)

const maxAddress = 254 // RFC 5321

// address is a checked mailbox. Its local part is quoted where it must be, and
// its domain is in ASCII.
type address struct {
	name, local, domain string
}

func (a address) spec() string { return a.local + "@" + a.domain }

func (a address) String() string {
	if a.name == "" {
		return a.spec()
	}
	return quoted.String(a.name) + " <" + a.spec() + ">"
}

func appendAddresses(list []string, field, text string) ([]string, error) {
	parsed, err := parseAll(field, []string{text})
	for _, a := range parsed {
		list = append(list, a.String())
	}
	return list, err
}

// parseAll reads a field's values, each of which may list several addresses.
func parseAll(field string, values []string) (all []address, err error) {
	for _, value := range values {
		if strings.Trim(value, " ,") == "" {
			continue
		}
		list, err := mail.ParseAddressList(value)
		if err != nil || oneLine(value) != value {
			return nil, fault.Invalid("%s: expected addresses such as ann@example.org, separated by commas", field)
		}
		for _, parsed := range list {
			a, problem := checkAddress(parsed)
			if problem != "" {
				return nil, fault.Invalid("%s: %s", field, problem)
			}
			all = append(all, a)
		}
	}
	return all, nil
}

func checkAddress(parsed *mail.Address) (a address, problem string) {
	spec := strings.Trim((&mail.Address{Address: parsed.Address}).String(), "<>")
	at := strings.LastIndex(spec, "@")
	a = address{name: oneLine(parsed.Name), local: spec[:at], domain: spec[at+1:]}
	if !strings.HasPrefix(a.domain, "[") {
		host, err := uri.Parse("http://" + uri.Escape(a.domain))
		if err != nil || strings.Trim(host.Host(), "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
			return a, `an address has an invalid domain; in a URL, join the fields with "&"`
		}
		a.domain = host.Host()
	}
	switch {
	case !isPlain(a.local):
		return a, `before its "@", an address can hold only ASCII`
	case len(a.spec()) > maxAddress:
		return a, "an address is over the limit of 254 characters"
	}
	return a, ""
}
