package sftp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// match evaluates a Match line. With possible false, or once a criterion has failed, it runs no more commands.
func (s *settings) match(words []string, possible bool) (bool, error) {
	if len(words) == 0 {
		return false, errors.New("a Match has no criteria")
	}
	for len(words) > 0 {
		var c criterion
		c, words = cutCriterion(words)
		s.wantsFinal = s.wantsFinal || c.name == "final"
		if !possible {
			continue
		}
		holds, err := s.holds(c)
		if err != nil {
			return false, err
		}
		possible = holds != c.negated
	}
	return possible, nil
}

// criterion is one condition of a Match line, such as "host *.example.org".
type criterion struct {
	name, argument string
	negated        bool
}

// cutCriterion parses the first criterion in words, and returns the words after it.
func cutCriterion(words []string) (c criterion, rest []string) {
	c.name, c.argument, _ = strings.Cut(words[0], "=")
	c.name, c.negated = strings.CutPrefix(strings.ToLower(c.name), "!")
	rest = words[1:]
	takesNoArgument := c.name == "all" || c.name == "canonical" || c.name == "final"
	if takesNoArgument {
		return c, rest
	}
	for c.argument == "" && len(rest) > 0 {
		c.argument, rest = rest[0], rest[1:]
		if c.argument == "" {
			break // it was written as ""
		}
		c.argument = strings.TrimPrefix(c.argument, "=")
	}
	return c, rest
}

// holds evaluates one criterion, without its negation.
func (s *settings) holds(c criterion) (bool, error) {
	patterns := strings.Split(c.argument, ",")
	switch c.name {
	case "all":
		return true, nil
	case "canonical", "final":
		return s.host != "", nil
	case "host":
		return matchesHost(patterns, s.HostName()), nil
	case "originalhost":
		return matchesHost(patterns, s.Alias()), nil
	case "user":
		return matches(patterns, s.User()), nil
	case "localuser":
		return matches(patterns, s.query.LocalUser), nil
	case "tagged":
		return matches(patterns, s.Value("Tag")), nil
	case "sessiontype":
		return matches(patterns, "subsystem"), nil
	case "command":
		return matches(patterns, "sftp"), nil
	case "version":
		return matches(patterns, "fetch"), nil
	case "localnetwork":
		return isOnNetwork(patterns)
	case "exec":
		command, err := s.ExpandCommand(c.argument)
		if err != nil {
			return false, err
		}
		return s.query.Succeeds(command)
	}
	// To skip the block could be to bypass its proxy.
	return false, fmt.Errorf("the Match criterion %q is unknown", c.name)
}

// isOnNetwork reports whether this machine has an address in any of the networks.
func isOnNetwork(networks []string) (bool, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return false, err
	}
	for _, text := range networks {
		network, err := parseNetwork(text)
		if err != nil {
			return false, err
		}
		for _, address := range addresses {
			own, err := parseNetwork(address.String())
			if err == nil && network.Contains(own.Addr()) {
				return true, nil
			}
		}
	}
	return false, nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	return netip.ParsePrefix(text)
}

// matchesHost reports whether a pattern matches host, and none that starts with
// "!" does. It ignores case, since a URL's host has lost its capitals.
func matchesHost(patterns []string, host string) bool {
	lower := make([]string, len(patterns))
	for i, pattern := range patterns {
		lower[i] = strings.ToLower(pattern)
	}
	return matches(lower, strings.ToLower(host))
}

// matches is matchesHost, but heeds case.
func matches(patterns []string, text string) (found bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if !matchesWildcard(pattern, text) {
			continue
		}
		if negated {
			return false
		}
		found = true
	}
	return found
}

// matchesWildcard reports whether text matches one pattern. Only "*" and "?" are special; brackets and slashes are
// plain text.
func matchesWildcard(pattern, text string) bool {
	// After a mismatch, the last star takes one more byte.
	afterStar, takenByStar := -1, 0
	for p, t := 0, 0; p < len(pattern) || t < len(text); {
		bothRemain := p < len(pattern) && t < len(text)
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, takenByStar = p, t
		case bothRemain && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case afterStar >= 0 && takenByStar < len(text):
			takenByStar++
			p, t = afterStar, takenByStar
		default:
			return false
		}
	}
	return true
}
