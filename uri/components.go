package uri

import (
	"net/netip"
	"strconv"
	"strings"
)

var errBrokenPassword = invalid("password", `the password seems to hold a "/", "?" or "#"; write them as %2F, %3F and %23 (or write an "@" that follows the host as %40)`)

// authorityAndPath reads text, which is the end of the URL's hierarchy.
func (b *builder) authorityAndPath(text, hierarchy string) error {
	end := b.nextSlash(text)
	authority, path := text[:end], text[end:]
	// The input may go on past the hierarchy, with a query or a fragment.
	after := b.input[strings.Index(b.input, hierarchy)+len(hierarchy)-len(path):]
	suspect := !b.Strict && strings.Contains(after, "@")
	if suspect {
		if err := checkUserinfo(authority, after); err != nil {
			return err
		}
	}
	if err := b.authority(authority); err != nil {
		if suspect && mayHoldPassword(authority) {
			return errBrokenPassword
		}
		return err
	}
	if path == "" && !b.normalisesHost() {
		return nil
	}
	return b.path(path[min(1, len(path)):])
}

func (b *builder) normalisesHost() bool {
	return b.special || !b.Strict && defaultPort(b.scheme) != 0
}

func (b *builder) authority(text string) error {
	b.url.hasHost = true
	b.out.write("//")
	b.url.userEnd = b.out.len()
	at := strings.LastIndexByte(text, '@')
	if user, password, _ := strings.Cut(text[:max(at, 0)], ":"); user != "" || password != "" {
		b.out.escape(user, userinfoSet)
		b.url.userEnd = b.out.len()
		if password != "" {
			b.out.writeByte(':')
			b.out.escape(password, userinfoSet)
		}
		b.out.writeByte('@')
	}
	host, port, hasPort := cutPort(text[at+1:])
	if lacksHost := host == "" && (at >= 0 || hasPort || b.normalisesHost()); lacksHost {
		return invalid("host", "the host is missing; write it after the two slashes, as in "+b.scheme+"://example.org/")
	}
	host, err := b.host(host)
	if err != nil {
		if strings.Count(text[at+1:], ":") > 1 && !strings.Contains(text, "[") {
			return errBareIPv6
		}
		return err
	}
	b.url.hostStart = b.out.len()
	b.out.write(host)
	b.url.hostEnd = b.out.len()
	err = b.port(port)
	b.url.pathStart = b.out.len()
	return err
}

var errBareIPv6 = invalid("host", "the host has several colons; write an IPv6 address in brackets, as in [::1]")

func cutPort(text string) (host, port string, found bool) {
	start := 0
	if strings.HasPrefix(text, "[") {
		if start = strings.IndexByte(text, ']'); start < 0 {
			return text, "", false
		}
	}
	if i := strings.IndexByte(text[start:], ':'); i >= 0 {
		return text[:start+i], text[start+i+1:], true
	}
	return text, "", false
}

func (b *builder) port(text string) error {
	if text == "" {
		return nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	dropsPort := b.normalisesHost() && int(port) == defaultPort(b.scheme) && b.scheme != "sftp"
	switch {
	case err != nil && strings.Contains(text, ":"):
		return errBareIPv6
	case err != nil:
		return invalid("port", "the port must be a number from 0 to 65535")
	case !dropsPort:
		b.out.writeByte(':')
		b.out.write(text[min(len(text)-len(strings.TrimLeft(text, "0")), len(text)-1):])
	}
	return nil
}

// mayHoldPassword reports whether authority has a colon that is not part of an IPv6 address.
func mayHoldPassword(authority string) bool {
	return strings.Contains(authority, ":") && !strings.Contains(authority, "[")
}

// checkUserinfo catches a login that an unescaped delimiter has cut short. By
// the standard its first half would be the host, and the rest would be sent there.
func checkUserinfo(authority, after string) error {
	first, _, _ := strings.Cut(after[1:], "/")
	before, host, found := strings.Cut(first, "@")
	switch {
	case !found:
		return nil
	case after[0] == '\\':
		return invalid("user", `there is a backslash before the "@"; write it as %5C`)
	case !mayHoldPassword(authority) || strings.Contains(before, "="):
		return nil
	case after[0] != '/':
		return errBrokenPassword
	}
	// Paths such as /@scope and /name@1.2 are common, so a slash needs more evidence.
	name, _, _ := strings.Cut(authority[strings.LastIndexByte(authority, '@')+1:], ":")
	looksLikeLogin := before != "" && !strings.Contains(name, ".") && !strings.EqualFold(name, "localhost") && !isVersion(host)
	if looksLikeLogin {
		return errBrokenPassword
	}
	return nil
}

func isVersion(text string) bool {
	host, _, _ := strings.Cut(text, ":")
	_, notAddress := netip.ParseAddr(host)
	text = strings.TrimPrefix(text, "v")
	return notAddress != nil && (text == "" || isDigit(text[0]) || text == "latest")
}

// path adds text's segments to the path, and resolves "." and "..".
func (b *builder) path(text string) error {
	for last := false; !last; {
		end := b.nextSlash(text)
		segment := text[:end]
		last = end == len(text)
		if !last {
			text = text[end+1:]
		}
		dots := countDots(segment)
		if dots == 2 {
			b.dropSegment()
		}
		startsFilePath := b.scheme == "file" && b.out.len() == b.url.pathStart
		switch {
		case dots > 0 && last:
			b.out.writeByte('/')
		case dots > 0:
		case startsFilePath && isDrive(segment):
			b.out.write("/" + segment[:1] + ":")
		default:
			b.out.writeByte('/')
			if err := b.encode("path", segment, pathSet); err != nil {
				return err
			}
		}
	}
	b.guardEmptySegment()
	return nil
}

// guardEmptySegment keeps a path that starts with "//" from reading as a host.
func (b *builder) guardEmptySegment() {
	start := b.url.pathStart
	if wouldReadAsHost := !b.url.hasHost && b.out.len() > start+1 && b.out.at(start+1) == '/'; wouldReadAsHost {
		path := b.out.String()[start:]
		b.out.truncate(start)
		b.out.write("/." + path)
		b.url.pathStart += int32(len("/."))
	}
}

// countDots returns 1 for "." and 2 for "..", however they are encoded, and otherwise 0.
func countDots(segment string) int {
	if mayBeDots := segment != "" && len(segment) <= len("%2e%2e") && (segment[0] == '.' || segment[0] == '%'); !mayBeDots {
		return 0
	}
	if dots := Unescape(segment); dots == "." || dots == ".." {
		return len(dots)
	}
	return 0
}

func (b *builder) dropSegment() {
	start, end := b.url.pathStart, b.out.len()
	isOnlyDrive := b.scheme == "file" && end-start == int32(len("/C:")) && isLetter(b.out.at(start+1)) && b.out.at(start+2) == ':'
	if isOnlyDrive {
		return
	}
	for end > start {
		end--
		if b.out.at(end) == '/' {
			break
		}
	}
	b.out.truncate(end)
}

func (b *builder) relativePath(text string) error {
	b.out.write(b.base.Path())
	if text != "" {
		b.dropSegment()
		return b.path(text)
	}
	if !b.url.opaque {
		b.guardEmptySegment()
	}
	return nil
}

// opaquePath writes a path without segments. If more follows, a last space is
// encoded, since it would be lost with the query or fragment.
func (b *builder) opaquePath(text string, more bool) error {
	b.url.opaque = true
	if more && strings.HasSuffix(text, " ") {
		text = text[:len(text)-1] + "%20"
	}
	return b.encode("path", text, controlSet)
}

// file writes the host and path of a file URL, whose drive letters are special.
func (b *builder) file(text string, rooted, hasAuthority bool) (err error) {
	var host string
	switch {
	case hasAuthority:
		text = text[2:]
		if end := b.nextSlash(text); !isDrive(text[:end]) {
			if host, err = b.host(text[:end]); err != nil {
				return err
			}
			text = text[min(end+1, len(text)):]
		}
	case b.base != nil:
		host = b.base.href[b.base.hostStart:b.base.hostEnd]
	}
	b.out.write("//")
	b.markHostless()
	b.url.hasHost = true
	if host != "localhost" {
		b.out.write(host)
	}
	b.url.hostEnd, b.url.pathStart = b.out.len(), b.out.len()

	if rooted && !hasAuthority {
		text = text[1:]
	}
	if ignoresBase := hasAuthority || b.base == nil || isDrive(text[:b.nextSlash(text)]); ignoresBase {
		return b.path(text)
	}
	if !rooted {
		return b.relativePath(text)
	}
	if drive, _, _ := strings.Cut(b.base.Path()[1:], "/"); isDrive(drive) {
		b.out.write("/" + drive)
	}
	return b.path(text)
}

func isDrive(segment string) bool {
	return len(segment) == 2 && isLetter(segment[0]) && (segment[1] == ':' || segment[1] == '|')
}
