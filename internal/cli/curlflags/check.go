package curlflags

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
)

var (
	errWgetsO       = fault.Invalid("-O means two things: write fetch -o FILE URL for wget's -O FILE, or fetch URL for curl's -O")
	errTakesNoValue = errors.New("it takes no value")
)

// Run is what the translated line asks for.
type Run struct {
	// Saves says that the command is the one that saves files, and Named that it was given an output.
	Saves, Named bool
	Recursive    bool
	// Sources counts the URLs and lists.
	Sources int
}

// Check refuses a line that means something different to curl or wget than to fetch.
func (l Line) Check(run Run) error {
	isData, mayBeData := l.looksLikePostData()
	isFromCurl := l.Saves || l.streaming != ""
	savesUnasked := run.Saves && !run.Named && !l.Saves
	switch {
	case isData, mayBeData && l.streaming != "":
		return fault.Invalid("-d names a folder, and %s; if it is a folder, write --dir", noPost)
	case l.afterO != "" && run.Sources > 1:
		return errWgetsO
	case l.afterC != "" && run.Sources > 1 && isFromCurl:
		return fault.Invalid("curl's -c writes cookies to a file, which fetch does not; --cookies FILE reads them, and wget's -c is the default")
	case l.Saves && (run.Named || !run.Saves):
		return fault.Invalid("-O saves under the URL's name, so it goes with no other output or command")
	case l.withRecursion != nil && run.Recursive:
		return l.withRecursion
	case l.streaming != "" && savesUnasked:
		return errWouldStream(l.streaming)
	}
	return nil
}

// Warning returns a warning if the value of -d may be meant as data to post, or "".
func (l Line) Warning() string {
	if _, mayBeData := l.looksLikePostData(); mayBeData {
		return "-d names a folder, and fetch sends no POST; --dir says that a folder is meant"
	}
	return ""
}

var field = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.\[\]-]+=`) })

// looksLikePostData classifies the value of -d. A single field is ambiguous, since a folder may be named year=2026.
func (l Line) looksLikePostData() (isData, mayBeData bool) {
	value := l.afterD
	if !strings.ContainsAny(value, "={[@") {
		return false, false
	}
	if info, err := os.Stat(value); err == nil && info.IsDir() {
		return false, false
	}
	first, second, _ := strings.Cut(value, "&")
	name, isMarked := strings.CutPrefix(value, "@")
	file, err := os.Stat(name)
	namesFile := isMarked && (name == "-" || err == nil && filekind.IsFile(file))
	isStructured := strings.ContainsAny(value[:1], "{[") && strings.ContainsAny(value, `",{`)
	isJSON := strings.HasPrefix(value, `{"`) || isStructured && json.Valid([]byte(value))
	isForm := field().MatchString(first) && field().MatchString(second)
	isData = namesFile || isJSON || isForm
	return isData, isData || isMarked || field().MatchString(first)
}

// curlOnly lists, between spaces, the flags in the table that show a line to be curl's and not wget's.
// It leaves out those about the saved file, and those whose row has streams set.
const curlOnly = " -L --location --follow -k -A -x -n -Z -C -X --continue-at --request --url --retry --http2" +
	" --parallel --parallel-immediate --parallel-max --parallel-max-host --max-filesize --disable" +
	" --basic --anyauth --proxy-basic --proxy-anyauth --oauth2-bearer --netrc --netrc-optional" +
	" --socks5 --socks5-hostname --tcp-nodelay --no-styled-output --ca-native --ssl-no-revoke --tlsv1.2" +
	" --ssl-reqd --ftp-ssl-reqd --ftp-pasv --ftp-skip-pasv-ip "

func isCurlOnly(flag string) bool { return strings.Contains(curlOnly, " "+flag+" ") }

// CheckRedirected refuses a line that came from curl, which would have written the content to stdout.
// Call it if the line names no output and stdout goes to a file or a program.
func (l Line) CheckRedirected() error {
	if l.fromCurl == "" {
		return nil
	}
	return errWouldStream(l.fromCurl)
}

func errWouldStream(flag string) error {
	return fault.Invalid("with %s, curl writes to stdout, but fetch saves a file; use fetch cat URL for stdout, or fetch -O URL or fetch -o FILE URL to save", flag)
}
