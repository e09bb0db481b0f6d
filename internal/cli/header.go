package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/format/textfile"
)

var errStdinTwice = usage("-H @- reads all of stdin, so nothing else can; put the headers in a file")

// header returns the fields of -H and --user-agent.
func (f *flags) header(ctx context.Context) (http.Header, error) {
	if slices.Contains(f.headers, "@-") && slices.Contains(slices.Concat(f.inputs, f.sums, f.signatures), "-") {
		return nil, errStdinTwice
	}
	header := http.Header{}
	for _, field := range f.headers {
		var err error
		if name, isFile := strings.CutPrefix(field, "@"); isFile {
			_, err = readInput(ctx, expandHome(name), func(r io.Reader) (http.Header, error) { return header, addFields(header, r) })
		} else {
			err = addField(header, field)
		}
		if err != nil {
			return nil, err
		}
	}
	if f.userAgent != "" && header["User-Agent"] == nil {
		return header, addField(header, "User-Agent: "+f.userAgent)
	}
	return header, nil
}

// addField parses "Name: value" into header. Its error never quotes the field, which may be a secret.
func addField(header http.Header, field string) error {
	name, value, found := strings.Cut(field, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return usage("write a header as 'Name: value', on one line")
	}
	header.Add(name, value)
	return nil
}

// maxHeaderFile limits the file of -H @FILE. No server accepts that many bytes of headers.
const maxHeaderFile = 1 << 20

// addFields adds the field on each line of r, and skips comments and blank lines.
func addFields(header http.Header, r io.Reader) error {
	limited := &io.LimitedReader{R: r, N: maxHeaderFile + 1}
	var found bool
	for line, err := range textfile.Lines(limited) {
		text := textfile.Trim(line.Text)
		switch {
		case limited.N == 0:
			return usage("larger than the limit of 1 MiB for headers")
		case err != nil:
			return err
		case text == "" || text[0] == '#':
			continue
		}
		if err := addField(header, text); err != nil {
			return fmt.Errorf("line %d: %w", line.Number, err)
		}
		found = true
	}
	if !found {
		return usage("it has no header")
	}
	return nil
}
