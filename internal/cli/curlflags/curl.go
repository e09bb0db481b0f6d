package curlflags

import (
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
)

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
