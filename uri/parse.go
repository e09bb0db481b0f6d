package uri

import (
	"io/fs"
	"strings"
	"unicode/utf8"
)

// The longest URLs that are parsed, in bytes.
const (
	MaxLength     = 2 << 20
	MaxDataLength = 64 << 20 // for data: URLs
)

var errTooLong = invalid("length", "it is over the limit of 2 MiB (64 MiB for data:)")

// Parser holds the choices about how URLs are read. The zero value is the default.
type Parser struct {
	// Strict follows the WHATWG standard exactly.
	Strict bool

	// Charset encodes the characters outside ASCII in a path or query. Opaque
	// URLs, such as mailto and data ones, are always UTF-8.
	Charset Charset

	// Literal takes all after the host and its slash for a key, byte for byte, as
	// object stores do: there is no escape, dot segment, query or fragment, and
	// no Charset applies. A relative reference is a key below the base's folder.
	Literal bool
}

// Parse reads an absolute URL or IRI. Any error is an [*Error].
func Parse(text string) (*URL, error) { return Parser{}.Resolve(nil, text) }

// Resolve reads a reference, which may be relative to u.
func (u *URL) Resolve(reference string) (*URL, error) { return Parser{}.Resolve(u, reference) }

// Parse reads an absolute URL or IRI.
func (p Parser) Parse(text string) (*URL, error) { return p.Resolve(nil, text) }

// Resolve reads a reference, which may be relative to base unless that is nil.
func (p Parser) Resolve(base *URL, reference string) (*URL, error) {
	if p.Literal {
		return p.resolveKey(base, reference)
	}
	text := strings.TrimFunc(reference, isBlank)
	isTooLong := len(text) > MaxLength && (len(text) > MaxDataLength || !strings.EqualFold(text[:len("data:")], "data:"))
	if isTooLong {
		return nil, errTooLong
	}
	if p.Strict && !utf8.ValidString(text) {
		text = string([]rune(text))
	}
	b := builder{Parser: p, input: dropLineBreaks(text), base: base}
	if err := b.parse(); err != nil {
		return nil, err
	}
	return b.finish(), nil
}

func dropLineBreaks(text string) string {
	for _, c := range [...]string{"\t", "\n", "\r"} {
		if strings.Contains(text, c) {
			text = strings.ReplaceAll(text, c, "")
		}
	}
	return text
}

// builder writes a URL's normal form from left to right, and notes its offsets.
type builder struct {
	Parser
	input string
	base  *URL

	url    URL
	out    output
	scheme string
	// special schemes have a host, and read a backslash as a slash.
	special bool
}

func (b *builder) finish() *URL {
	u := b.url
	u.href = b.out.String()
	return &u
}

func (b *builder) parse() error {
	b.out.original = b.input
	rest, fragment, hasFragment := strings.Cut(b.input, "#")
	rest, query, hasQuery := strings.Cut(rest, "?")
	scheme, rest := cutScheme(rest)
	isOnlyFragment := rest == "" && !hasQuery && hasFragment
	switch {
	case scheme != "":
		b.setScheme(scheme)
		if usesBase := b.base != nil && b.special && b.base.Scheme() == b.scheme; !usesBase {
			b.base = nil
		}
	case b.base == nil:
		return invalid("scheme", "it has no scheme; start it with one, such as https://")
	case b.base.opaque && !isOnlyFragment:
		return invalid("scheme", "it has no scheme, and nothing can be relative to a "+b.base.Scheme()+": URL")
	default:
		b.setScheme(b.base.Scheme())
	}
	if err := b.hierarchy(rest, hasQuery || hasFragment); err != nil {
		return err
	}

	b.url.queryStart = b.out.len()
	if hasQuery {
		set := querySet
		if b.Strict && b.special {
			set = specialQuerySet
		}
		b.out.writeByte('?')
		if err := b.encode("query", query, set); err != nil {
			return err
		}
	} else if b.base != nil && rest == "" {
		b.out.write(b.base.href[b.base.queryStart:b.base.fragmentStart])
	}

	b.url.fragmentStart = b.out.len()
	if hasFragment {
		b.out.writeByte('#')
		b.out.escape(fragment, fragmentSet)
	}
	return nil
}

func cutScheme(text string) (scheme, rest string) {
	for i := range len(text) {
		switch c := text[i]; {
		case isLetter(c), i > 0 && strings.IndexByte("0123456789+-.", c) >= 0:
		case c == ':' && i > 0:
			return text[:i], text[i+1:]
		default:
			return "", text
		}
	}
	return "", text
}

func (b *builder) setScheme(scheme string) {
	b.scheme = strings.ToLower(scheme)
	switch b.scheme {
	case "http", "https", "ftp", "file", "ws", "wss":
		b.special = true
	case "ftps", "ftpes":
		b.special = !b.Strict
	}
	b.out.write(b.scheme)
	b.url.schemeEnd = b.out.len()
	b.out.writeByte(':')
}

// hierarchy writes all that lies between the scheme and the query.
func (b *builder) hierarchy(text string, more bool) error {
	rooted := text != "" && b.isSlash(text[0])
	hasAuthority := rooted && len(text) > 1 && b.isSlash(text[1])
	needsHost := b.special && (hasAuthority || b.base == nil)
	switch {
	case b.scheme == "file":
		return b.file(text, rooted, hasAuthority)
	case needsHost:
		return b.authorityAndPath(strings.TrimLeft(text, `/\`), text)
	case hasAuthority:
		return b.authorityAndPath(text[2:], text)
	case b.base != nil:
		b.inheritAuthority()
		if rooted {
			return b.path(text[1:])
		}
		return b.relativePath(text)
	}
	b.markHostless()
	if rooted {
		return b.path(text[1:])
	}
	return b.opaquePath(text, more)
}

func (b *builder) markHostless() {
	at := b.out.len()
	b.url.userEnd, b.url.hostStart, b.url.hostEnd, b.url.pathStart = at, at, at, at
}

func (b *builder) inheritAuthority() {
	if !b.base.hasHost {
		b.url.opaque = b.base.opaque
		b.markHostless()
		return
	}
	b.url = *b.base
	b.out.write(b.base.href[b.base.schemeEnd+1 : b.base.pathStart])
}

func (b *builder) isSlash(c byte) bool { return c == '/' || c == '\\' && b.special }

// nextSlash returns the index of the first slash in text, or else its length.
func (b *builder) nextSlash(text string) int {
	for i := range len(text) {
		if b.isSlash(text[i]) {
			return i
		}
	}
	return len(text)
}

// encode writes part of a path or query, in the parser's charset.
func (b *builder) encode(part, text string, set escapeSet) error {
	if b.Charset != UTF8 && !b.url.opaque {
		var err error
		if text, err = b.Charset.encode(part, text); err != nil {
			return err
		}
	}
	b.out.escape(text, set)
	return nil
}

func isBlank(r rune) bool  { return r <= ' ' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// Error reports text that is not a URL. It never quotes the text, which may
// hold a password. It matches [fs.ErrInvalid].
type Error struct {
	// Part is "scheme", "user", "password", "host", "port", "path", "query"
	// or "length".
	Part string

	// Reason says what is wrong and how to write it.
	Reason string
}

// Error returns the reason, as a message.
func (e *Error) Error() string { return "invalid URL: " + e.Reason }

// Unwrap returns [fs.ErrInvalid].
func (e *Error) Unwrap() error { return fs.ErrInvalid }

func invalid(part, reason string) error { return &Error{Part: part, Reason: reason} }

// resolveKey reads a literal URL. Its path is held encoded, like any other, so
// that only the methods that give the whole URL need to know.
func (p Parser) resolveKey(base *URL, reference string) (*URL, error) {
	if len(reference) > MaxLength {
		return nil, errTooLong
	}
	p.Literal = false
	scheme, rest := cutScheme(strings.TrimLeftFunc(reference, isBlank))
	if scheme == "" {
		return p.resolveRelativeKey(base, reference)
	}
	rest, hasAuthority := strings.CutPrefix(rest, "//")
	authority, key, hasKey := strings.Cut(rest, "/")
	if !hasAuthority || strings.ContainsAny(authority, `?#\`) {
		return nil, invalid("host", "it must have the form "+scheme+"://HOST/KEY")
	}
	root, err := p.Parse(scheme + "://" + authority)
	if err != nil {
		return nil, err
	}
	root.literal = true
	if !hasKey {
		return root, nil
	}
	return root.Join(key), nil
}

func (p Parser) resolveRelativeKey(base *URL, key string) (*URL, error) {
	switch {
	case base == nil || !base.hasHost:
		return nil, invalid("scheme", "it has no scheme, and no base with a host")
	case strings.HasPrefix(key, "//"):
		return p.resolveKey(nil, base.Scheme()+":"+key)
	case strings.HasPrefix(key, "/"):
		return p.resolveKey(nil, base.href[:base.pathStart]+key)
	case key == "":
		return p.resolveKey(nil, base.href[:base.pathStart]+Unescape(base.Path()))
	}
	folder := base.Path()[:max(strings.LastIndexByte(base.Path(), '/'), 0)]
	return p.resolveKey(nil, base.href[:base.pathStart]+Unescape(folder)+"/"+key)
}

// visibleKey decodes all of a path that a terminal would show as it is.
func visibleKey(path string) string {
	var shown strings.Builder
	for key := Unescape(path); key != ""; {
		r, size := utf8.DecodeRuneInString(key)
		if r != utf8.RuneError && isVisible(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(Escape(key[:size]))
		}
		key = key[size:]
	}
	return shown.String()
}
