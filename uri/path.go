package uri

import "strings"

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
