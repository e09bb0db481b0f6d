// Package data opens data: URLs, by the Fetch standard.
//
// It assumes that the URL holds the whole content, and does no I/O.
package data

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/quoted"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const whitespace = " \t\n\f\r"

// Config configures the handler. It has no settings yet.
type Config struct{}

// New is the [schemes.Factory] for data URLs.
func (Config) New(*schemes.Env) (schemes.Handler, error) { return schemes.HandlerFunc(open), nil }

func open(_ context.Context, req *schemes.Request) (*schemes.Response, error) {
	mediaType, content, err := decode(req.URL)
	if err != nil {
		return nil, err
	}
	size := int64(len(content))
	offset := min(req.Offset, size)
	version := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	return &schemes.Response{
		Info:   schemes.Info{Size: size, MediaType: mediaType, Version: version[:32], Ranges: true},
		Body:   io.NopCloser(strings.NewReader(content[offset:])),
		Offset: offset,
	}, nil
}

func decode(u *uri.URL) (mediaType, content string, err error) {
	mediaType, encoded, found := strings.Cut(strings.TrimPrefix(u.WithoutFragment().String(), "data:"), ",")
	if !found {
		return "", "", fault.Invalid("a data URL has a comma before its content, as in data:text/plain,hello")
	}
	mediaType, content = strings.Trim(mediaType, whitespace), uri.Unescape(encoded)
	if i := strings.LastIndexByte(mediaType, ';'); i >= 0 && strings.EqualFold(strings.TrimLeft(mediaType[i+1:], " "), "base64") {
		mediaType = mediaType[:i]
		if content, err = decodeBase64(content); err != nil {
			return "", "", fault.Invalid("the data URL's content is not valid base64")
		}
	}
	if strings.HasPrefix(mediaType, ";") {
		mediaType = "text/plain" + mediaType
	}
	return normaliseMediaType(mediaType), content, nil
}

// decodeBase64 allows whitespace anywhere, and padding that is whole or absent.
func decodeBase64(text string) (string, error) {
	text = strings.Map(func(r rune) rune {
		if r <= ' ' && strings.ContainsRune(whitespace, r) {
			return -1
		}
		return r
	}, text)
	if len(text)%4 == 0 {
		text = strings.TrimSuffix(strings.TrimSuffix(text, "="), "=")
	}
	decoded, err := base64.RawStdEncoding.DecodeString(text)
	return string(decoded), err
}

// normaliseMediaType parses and writes a type by the MIME Sniffing standard.
// Unlike package mime, that keeps the parameters' order and drops bad ones.
func normaliseMediaType(text string) string {
	essence, rest, _ := strings.Cut(text, ";")
	essence = strings.ToLower(strings.Trim(essence, " "))
	if kind, subtype, _ := strings.Cut(essence, "/"); !isToken(kind) || !isToken(subtype) {
		return "text/plain;charset=US-ASCII"
	}
	parts, seen := []string{essence}, map[string]bool{}
	for rest != "" {
		var name, value string
		var ok bool
		name, value, rest, ok = cutParameter(strings.TrimLeft(rest, " "))
		if isNewParameter := ok && isToken(name) && !seen[name]; isNewParameter {
			seen[name] = true
			if !isToken(value) {
				value = quoted.String(value)
			}
			parts = append(parts, name+"="+value)
		}
	}
	return strings.Join(parts, ";")
}

func cutParameter(text string) (name, value, rest string, ok bool) {
	end := strings.IndexAny(text, ";=")
	if end < 0 {
		return "", "", "", false
	}
	name, rest = strings.ToLower(text[:end]), text[end+1:]
	if text[end] == ';' {
		return "", "", rest, false
	}
	if !strings.HasPrefix(rest, `"`) {
		value, rest, _ = strings.Cut(rest, ";")
		value = strings.TrimRight(value, " ")
		return name, value, rest, value != ""
	}
	value, rest, _ = quoted.Cut(rest)
	_, rest, _ = strings.Cut(rest, ";")
	return name, value, rest, true
}

func isToken(text string) bool { return httpguts.ValidHeaderFieldName(text) }
