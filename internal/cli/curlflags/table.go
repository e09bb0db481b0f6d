// Package curlflags reads the flags of curl and wget: as nothing, as one of ours, or as an error that says what to write.
//
// It may assume that each of our own flags has the same letter and kind of value in every command.
package curlflags

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// row is some flags of theirs that fare alike.
type row struct {
	names string
	// takesValue says that an argument follows.
	takesValue bool
	// streams says that curl, given this and no output, would write to stdout.
	streams bool
	// saves says that a file is wanted, under the URL's name.
	saves bool
	// withRecursion, if not empty, is the error for a run with -r, where wget's meaning is the likelier.
	withRecursion string
	// equal returns our arguments, or what to write instead. Nil is no arguments.
	equal func(value string) ([]string, error)
}

const (
	noPost  = "fetch sends no POST or form, so keep curl for that; fetch put FILE URL uploads"
	noCrawl = "fetch does not crawl a site or rewrite its pages; -r takes a folder, and --links the files on a page"
	noEqual = "fetch has no equal of it"
)

// table has no flag that is ours too. It is a function so that a run without such flags does not build it.
func table() []row {
	return []row{
		// What fetch does anyway.
		{names: "-L --location -c --continue --create-dirs -nv --no-verbose --show-progress -N --timestamping" +
			" -Z --parallel --parallel-immediate --remote-time -np --no-parent -nH --no-host-directories" +
			" --retry-connrefused --retry-on-host-error --remove-on-error --http2 --ftp-pasv --passive-ftp --basic --anyauth" +
			" --ftp-create-dirs --tcp-nodelay --no-hsts --no-styled-output --follow --ca-native --ssl-no-revoke --proxy-basic --proxy-anyauth" +
			" --ftp-skip-pasv-ip --retr-symlinks --no-glob --ignore-case"},
		{names: "-R", withRecursion: "for wget's -R, use --exclude PATTERN"},
		{names: "--progress", takesValue: true},
		{names: "-C --continue-at", takesValue: true, equal: only("-", "fetch resumes by itself, as with -C -; for the bytes from an offset, use --range N-")},
		{names: "-X --request --method", takesValue: true, equal: method},
		{names: "-f --fail --fail-with-body -S --show-error -# --progress-bar --no-buffer -g --globoff", streams: true},
		{names: "-s --silent --no-progress-meter", streams: true, equal: flag("--quiet")},
		{names: "-O --remote-name --remote-name-all", saves: true},

		// What has an equal.
		{names: "--retry", takesValue: true, equal: valued("--retries=")},
		{names: "-t --tries", takesValue: true, equal: tries},
		{names: "-A", takesValue: true, equal: valued("--user-agent="), withRecursion: "use --include PATTERN for wget's -A, or --user-agent for curl's"},
		{names: "-k", equal: flag("--insecure"), withRecursion: "use --insecure for curl's -k; as for wget's, " + noCrawl},
		{names: "--no-check-certificate", equal: flag("--insecure")},
		{names: "-x", takesValue: true, equal: proxy},
		{names: "--no-proxy", equal: flag("--proxy=direct")},
		{names: "--socks5 --socks5-hostname", takesValue: true, equal: valued("--proxy=socks5://")},
		{names: "-4 --inet4-only", equal: flag("--ipv4")},
		{names: "-6 --inet6-only", equal: flag("--ipv6")},
		{names: "-P", takesValue: true, equal: prefix},
		{names: "--directory-prefix --output-dir", takesValue: true, equal: valued("--dir=")},
		{names: "--output-document", takesValue: true, equal: valued("--output=")},
		{names: "--input-file", takesValue: true, equal: valued("--input=")},
		{names: "--url", takesValue: true, equal: valued("")},
		{names: "--content-disposition --remote-header-name --trust-server-names", equal: flag("--server-name")},
		{names: "-nc --skip-existing", equal: flag("--if-exists=skip")},
		{names: "--referer", takesValue: true, equal: valued("--header=Referer: ")},
		{names: "--oauth2-bearer", takesValue: true, equal: valued("--header=Authorization: Bearer ")},
		{names: "--load-cookies", takesValue: true, equal: valued("--cookies=")},
		{names: "--ca-certificate", takesValue: true, equal: valued("--cacert=")},
		{names: "--certificate", takesValue: true, equal: valued("--cert=")},
		{names: "--private-key", takesValue: true, equal: valued("--key=")},
		{names: "--ssl-reqd --ftp-ssl-reqd", equal: flag("--ftp-tls")},
		{names: "--timeout", takesValue: true, equal: valued("--connect-timeout=", "--stall-timeout=")},
		{names: "--read-timeout", takesValue: true, equal: valued("--stall-timeout=")},
		{names: "--max-filesize", takesValue: true, equal: valued("--max-size=")},
		{names: "--parallel-max", takesValue: true, equal: valued("--jobs=")},
		{names: "--parallel-max-host", takesValue: true, equal: valued("--connections=")},
		{names: "-n --netrc --netrc-optional", equal: flag("--no-netrc=false")},
		{names: "--tlsv1.2", equal: flag("--legacy-tls=false")},
		{names: "--disable", equal: flag("--no-config")},
		{names: "-V", equal: flag("--version")},

		// What the two disagree on.
		{names: "-T", equal: refuse("use fetch put FILE URL for curl's -T, or --timeout for wget's")},
		{names: "-m", equal: refuse("use --max-time for curl's -m, or -r for wget's")},
		{names: "-U", equal: refuse("use --proxy http://USER:PASSWORD@HOST for curl's -U, or --user-agent for wget's")},
		{names: "-e", equal: refuse("use --referer for curl's -e; wget's has no equal, and robots.txt is never read")},
		{names: "-b", equal: refuse("use --cookies FILE or -H 'Cookie: ...' for curl's -b, or the shell's & for wget's")},
		{names: "-l", equal: refuse("use fetch ls URL for curl's -l, or --depth for wget's")},
		{names: "-I", equal: refuse("use fetch stat URL for curl's -I, with --headers to see them all, or --include for wget's")},
		{names: "-E", equal: refuse("use --cert for curl's -E; as for wget's, " + noCrawl)},
		{names: "-K", equal: refuse("use -i LIST for the URLs in curl's -K, and --config for settings in TOML")},
		{names: "-B", equal: refuse("use --base for wget's -B; bytes always arrive as stored, and never as curl's -B has them")},
		{names: "-a", equal: refuse("use --log FILE for wget's -a; an upload cannot append, as curl's does")},
		{names: "-D", equal: refuse("use fetch stat --headers URL for curl's -D; as for wget's, " + noCrawl)},
		{names: "-w", equal: refuse("use --json for curl's -w, or --connections 1 and --limit-rate for wget's")},
		{names: "--no-clobber", equal: refuse("use --if-exists rename for curl's --no-clobber, or --if-exists skip for wget's")},

		// What is written in another way.
		{names: "--head --spider --server-response --dump-header --show-headers --save-headers", equal: refuse("use fetch stat URL, with --headers to see them all")},
		{names: "--upload-file", equal: refuse("use fetch put FILE URL")},
		{names: "--list-only", equal: refuse("use fetch ls URL")},
		{names: "--mirror", equal: refuse("use -r, or fetch sync")},
		{names: "--level", equal: refuse("use --depth N; without it, -r has no limit")},
		{names: "--accept --accept-regex --include-directories", equal: refuse("use --include PATTERN")},
		{names: "--reject --reject-regex --exclude-directories", equal: refuse("use --exclude PATTERN")},
		{names: "--force-directories", equal: refuse("use --keep-path")},
		{names: "--force-html", equal: refuse("use --links")},
		{names: "--clobber --unlink", equal: refuse("use --if-exists overwrite")},
		{names: "--backups", equal: refuse("use --if-exists rename")},
		{names: "--create-file-mode --preserve-permissions", equal: refuse("use --chmod MODE")},
		{names: "-z --time-cond --etag-compare --etag-save", equal: refuse("a second run fetches only what has changed, with no flag")},
		{names: "--start-pos", equal: refuse("use --range N-")},
		{names: "--password --http-user --http-password --ftp-user --ftp-password --ask-password --use-askpass --digest --auth-no-challenge", equal: refuse("use -u USER[:PASSWORD], or ~/.netrc")},
		{names: "--cookie", equal: refuse("use --cookies FILE, or -H 'Cookie: NAME=VALUE'")},
		{names: "--proxy-user --proxy-password --proxy-digest", equal: refuse("use --proxy http://USER:PASSWORD@HOST")},
		{names: "--noproxy", equal: refuse("use --proxy direct, or set no_proxy")},
		{names: "--connect-to", equal: refuse("use --resolve HOST:PORT:ADDRESS")},
		{names: "--capath --ca-directory --proxy-cacert", equal: refuse("use --cacert FILE, or set SSL_CERT_DIR")},
		{names: "--proto-redir --https-only", equal: refuse("use --proto, which holds for redirects too")},
		{names: "--location-trusted", equal: refuse("give the other host a table in the settings; see fetch help config")},
		{names: "--ssl --ftp-ssl --ftp-ssl-control --ftps-implicit", equal: refuse("use --ftp-tls, or an ftpes:// or ftps:// URL")},
		{names: "-1 --tlsv1 --tlsv1.0 --tlsv1.1 --secure-protocol", equal: refuse("TLS 1.2 and 1.3 are spoken, and --legacy-tls adds the older ones")},
		{names: "--prefer-family", equal: refuse("use -4 or -6")},
		{names: "--knownhosts", equal: refuse("set UserKnownHostsFile in ~/.ssh/config")},
		{names: "--aws-sigv4", equal: refuse("use an s3:// URL")},
		{names: "--compression --tr-encoding", equal: refuse("use --compressed")},
		{names: "--retry-max-time --retry-all-errors --waitretry --retry-on-http-error", equal: refuse("fetch chooses what is worth retrying; --retries, --retry-delay and --max-time bound that")},
		{names: "-y -Y --speed-time --speed-limit", equal: refuse("use --stall-timeout")},
		{names: "--dns-timeout", equal: refuse("use --connect-timeout")},
		{names: "--wait --random-wait --rate", equal: refuse("to spare a server, use --connections 1 and --limit-rate")},
		{names: "--write-out", equal: refuse("use --json")},
		{names: "--output-file --append-output --stderr", equal: refuse("use --log FILE, or the shell's 2>FILE")},
		{names: "--trace --trace-ascii --debug", equal: refuse("use -v")},
		{names: "--mail-from --mail-rcpt", equal: refuse("use fetch mail")},
		{names: "-M --manual", equal: refuse("use fetch help")},

		// What has none.
		{names: "-F --form --form-string --data --data-raw --data-binary --data-urlencode --data-ascii --post-data --post-file --body-data", equal: refuse(noPost)},
		{names: "-G --get --url-query", equal: refuse("put the query in the URL")},
		{names: "-p --page-requisites --convert-links --adjust-extension --span-hosts --domains", equal: refuse(noCrawl)},
		{names: "-nd --no-directories --cut-dirs", equal: refuse(noEqual + "; -r keeps the folders below the URL, and none above it")},
		{names: "-0 --http1.0 --http1.1 --http3 --tlsv1.3 --max-redirs --max-redirect --cookie-jar --save-cookies --no-cookies --keep-session-cookies" +
			" --no-cache --ntlm --negotiate --interface --bind-address --unix-socket --socks4 --pass --raw --next --quote --quota --append --pubkey" +
			" --pinnedpubkey --ciphers --fail-early --background --execute --delete-after --relative --hsts --ech --krb --ip-tos --curves", equal: refuse(noEqual)},
	}
}

type equal = func(value string) ([]string, error)

func flag(ours string) equal {
	return func(string) ([]string, error) { return []string{ours}, nil }
}

// valued puts the value after each of the openings.
func valued(openings ...string) equal {
	return func(value string) (args []string, _ error) {
		for _, opening := range openings {
			args = append(args, opening+value)
		}
		return args, nil
	}
}

func refuse(advice string) equal {
	return func(string) ([]string, error) { return nil, errors.New(advice) }
}

// only takes one value, which asks for nothing.
func only(accepted, advice string) equal {
	return func(value string) ([]string, error) {
		if value != accepted {
			return nil, errors.New(advice)
		}
		return nil, nil
	}
}

func method(name string) ([]string, error) {
	switch strings.ToUpper(name) {
	case "GET":
		return nil, nil
	case "HEAD":
		return nil, errors.New("use fetch stat URL")
	}
	return nil, errors.New(noPost)
}

// tries counts the first attempt too.
func tries(value string) ([]string, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return nil, errors.New("write 1 or more; there are no endless tries, but only those that bring no new byte count")
	}
	return []string{"--retries=" + strconv.Itoa(n-1)}, nil
}

// proxy refuses aria2's number, and the URL that follows wget's -x.
func proxy(value string) ([]string, error) {
	_, notNumber := strconv.Atoi(value)
	u, notURL := url.Parse(value)
	if notNumber == nil || strings.HasPrefix(value, "-") || notURL == nil && u.Host != "" && len(u.Path) > 1 {
		return nil, errors.New("use --proxy URL for curl's -x, --keep-path for wget's, or --connections N for aria2's")
	}
	return []string{"--proxy=" + value}, nil
}

func prefix(value string) ([]string, error) {
	if value == "-" {
		return nil, errors.New("use -d DIR for wget's -P; there is no active FTP, as curl's asks for")
	}
	return []string{"--dir=" + value}, nil
}
