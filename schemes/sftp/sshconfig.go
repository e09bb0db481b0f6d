package sftp

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const defaultPort = "22"

// configQuery names the server to look up in the SSH config, and supplies what reading that needs from the system.
type configQuery struct {
	// Host is in lower case if a URL gave it. Port and User, if set, overrule the files.
	Host, Port, User string
	// File need not exist, and is empty if there is none to read.
	File            string
	Home, LocalUser string
	// Succeeds runs the command of a Match exec.
	Succeeds func(command string) (bool, error)
	// Exists looks a name up for CanonicalizeHostname.
	Exists func(host string) bool
}

// settings are the lines of the SSH config that apply to one server, in order.
// Every keyword is kept, so one that only a newer ssh knows is no error.
type settings struct {
	query configQuery
	lines []configLine
	// host is empty until the first pass has settled it.
	host string
	// wantsFinal says that a Match line has asked for a second pass.
	wantsFinal bool
	// spellings are the ways in which Host lines write the alias.
	spellings []string
}

// readSettings finds the settings for a server.
func readSettings(query configQuery) (*settings, error) {
	s := &settings{query: query}
	if err := s.readConfig(); err != nil {
		return nil, err
	}
	if spelling := s.spelling(); spelling != query.Host {
		query.Host = spelling
		s = &settings{query: query}
		if err := s.readConfig(); err != nil {
			return nil, err
		}
	}
	host, err := s.canonicalName(s.HostName())
	if err != nil {
		return nil, err
	}
	s.host = host
	if s.wantsFinal || s.canonicalizes() {
		err = s.readConfig()
	}
	return s, err
}

// spelling returns the alias as the config spells it. A URL's host is in lower case, so if every Host line for it
// has capitals, the first of those is used.
func (s *settings) spelling() string {
	hasCapitals := s.query.Host != strings.ToLower(s.query.Host)
	isSpeltOtherwise := len(s.spellings) > 0 && !slices.Contains(s.spellings, s.query.Host)
	if hasCapitals || !isSpeltOtherwise {
		return s.query.Host
	}
	return s.spellings[0]
}

// first returns the line that decides, which is the first with any of the keywords.
func (s *settings) first(keywords ...string) configLine {
	for _, l := range s.lines {
		if slices.ContainsFunc(keywords, l.is) {
			return l
		}
	}
	return configLine{}
}

// Words returns the arguments of a keyword, or nil if no line sets it.
func (s *settings) Words(keyword string) []string { return s.first(keyword).words }

// Value returns the argument of a keyword, or "" if no line sets it.
func (s *settings) Value(keyword string) string { return s.first(keyword).value() }

// Origin returns the file and line that set a keyword, or "" if none does.
func (s *settings) Origin(keyword string) string { return s.first(keyword).origin }

// All returns the distinct arguments of a keyword whose lines add up.
func (s *settings) All(keyword string) (values []string) {
	for _, l := range s.lines {
		if l.is(keyword) && !slices.Contains(values, l.value()) {
			values = append(values, l.value())
		}
	}
	return values
}

// Is reports whether a keyword has one of the values. As in ssh, "true" is
// "yes" and "false" is "no".
func (s *settings) Is(keyword string, values ...string) bool {
	value := strings.ToLower(s.Value(keyword))
	synonyms := map[string]string{"true": "yes", "false": "no"}
	return slices.Contains(values, cmp.Or(synonyms[value], value))
}

// Alias returns the server's name as it was asked for, in the config's spelling.
func (s *settings) Alias() string { return s.query.Host }

// HostName returns the name to connect to.
func (s *settings) HostName() string {
	if s.host != "" {
		return s.host
	}
	name := strings.NewReplacer("%%", "%", "%h", s.Alias()).Replace(cmp.Or(s.Value("HostName"), "%h"))
	if isAddress(name) {
		return name // a zone keeps its capitals
	}
	return strings.ToLower(name)
}

// Port returns the port to connect to.
func (s *settings) Port() string { return cmp.Or(s.query.Port, s.Value("Port"), defaultPort) }

// User returns the user to log in as.
func (s *settings) User() string { return cmp.Or(s.query.User, s.Value("User"), s.query.LocalUser) }

// Proxy returns a ProxyJump or a ProxyCommand, with its tokens still in it.
// The first line of either kind decides, but "ProxyJump none" rules out only jumps.
func (s *settings) Proxy() (jump, command string) {
	if l := s.first("ProxyJump", "ProxyCommand"); l.is("ProxyJump") {
		list, _, _ := strings.Cut(l.text, "#")
		jump = strings.Trim(list, " \t\"")
	}
	if jump != "" && !strings.EqualFold(jump, "none") {
		return jump, ""
	}
	command = s.first("ProxyCommand").text // quotes and "#" are the shell's to read
	if strings.EqualFold(command, "none") {
		return "", ""
	}
	return "", command
}

func (s *settings) canonicalizes() bool { return s.Is("CanonicalizeHostname", "yes", "always") }

// canonicalName completes a short name with the first of CanonicalDomains that has it.
func (s *settings) canonicalName(host string) (string, error) {
	jump, command := s.Proxy()
	leftToProxy := jump+command != "" && !s.Is("CanonicalizeHostname", "always")
	needsNoLookup := leftToProxy || isAddress(host)
	if !s.canonicalizes() || needsNoLookup {
		return host, nil
	}
	if name, complete := strings.CutSuffix(host, "."); complete {
		return name, nil
	}
	maxDots, err := strconv.Atoi(s.Value("CanonicalizeMaxDots"))
	if err != nil {
		maxDots = 1
	}
	if strings.Count(host, ".") > maxDots {
		return host, nil
	}
	for _, domain := range s.Words("CanonicalDomains") {
		name := host + "." + strings.ToLower(strings.TrimSuffix(domain, "."))
		if domain != "none" && s.query.Exists(name+".") {
			return name, nil
		}
	}
	if s.Is("CanonicalizeFallbackLocal", "no") {
		return "", fmt.Errorf("%s is in none of the CanonicalDomains", host)
	}
	return host, nil
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}
