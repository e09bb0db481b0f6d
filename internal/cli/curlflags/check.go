package curlflags

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/lazyregexp"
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

var field = lazyregexp.New(`^[\w.\[\]-]+=`)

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

// The rest is for the commands that overwrite and delete. Their users come from rsync, rclone and the
// AWS CLI, so a flag that means something else there must not pass as curl's or wget's.

// otherMeanings says what those programs do with the flags that [table] would take. Their other flags
// that it takes mean the same here: -4, -6, -V, --timeout, --ignore-case and --no-check-certificate.
var otherMeanings = map[string]string{
	"-A":         "in rsync it copies ACLs, which fetch does not; for curl's, write --user-agent",
	"-C":         "in rsync it leaves out CVS files; use --exclude",
	"-L":         "in rsync and rclone it follows links to folders, which fetch does not; redirects are followed anyway",
	"-N":         "in rsync it keeps creation times, which fetch does not",
	"-O":         "in rsync it leaves out the times of folders, which fetch never copies",
	"-P":         "in rsync and rclone it shows progress, which fetch does anyway",
	"-R":         "in rsync it keeps the source's whole path; name that folder in the target",
	"-S":         "in rsync it makes sparse files, which fetch does not",
	"-X":         "in rsync it copies extended attributes, which fetch does not",
	"-c":         "in rsync and rclone it compares checksums; fetch sync --check reads every file, and the next sync repairs what it finds",
	"-f":         "in rsync and rclone it gives a filter; use --include and --exclude",
	"-g":         "in rsync it keeps groups, which fetch does not",
	"-k":         "in rsync it follows links to folders, which fetch does not; for curl's, write --insecure",
	"-s":         "in rsync it protects arguments from a shell; for curl's, write -q",
	"-t":         "in rsync it keeps times, which fetch does anyway; for wget's, write --retries",
	"-x":         "in rsync and rclone it stays on one file system, which fetch does not; for curl's, write --proxy",
	"--progress": "in rsync and rclone it takes no value, and fetch shows progress anyway",
}

// refuseOtherMeaning refuses, in a command that writes, a flag that means something else in rsync or rclone.
func (t *translator) refuseOtherMeaning(flag string) error {
	if meaning, isAmbiguous := otherMeanings[flag]; isAmbiguous && t.writes {
		return fault.Invalid("%s is not taken by this command: %s", flag, meaning)
	}
	return nil
}

// checkOwnLetter refuses one of our letters where it is written as rsync's. rest is the letters that follow it.
func (t *translator) checkOwnLetter(name, rest string) error {
	if !t.writes {
		return nil
	}
	value := cmp.Or(rest, t.next())
	_, pathErr := os.Lstat(value)
	isFlagOrOperand := strings.HasPrefix(value, "-") || strings.Contains(value, "://") || pathErr == nil
	isMoreLetters := rest != "" && !strings.Contains(rest, ":")
	switch {
	case name == "user" && (isFlagOrOperand || isMoreLetters):
		return fault.Invalid("in rsync and rclone -u skips newer files, which fetch does not; for a login, write --user")
	case name == "header" && !strings.ContainsAny(value, ":;@"):
		return fault.Invalid("in rsync -H keeps hard links, which fetch does not; a header is written -H 'NAME: VALUE'")
	case name == "help" && t.hasOperands():
		return fault.Invalid("in rsync -h shortens numbers, which fetch does anyway; for help, write --help")
	}
	return nil
}

// hasOperands reports whether the line has more than a command's name and flags.
func (t *translator) hasOperands() bool {
	const longestCommand = 2 // as in "cache prune"
	words := 0
	for _, arg := range slices.Concat(t.Args, t.rest) {
		if !strings.HasPrefix(arg, "-") {
			words++
		}
	}
	return words > longestCommand
}
