package cli

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/uri"
)

// flags holds the value of every flag. Those that may hold a secret are plain
// strings, since pflag quotes a value that it cannot parse.
type flags struct {
	groups []*pflag.FlagSet
	// defaulted names those that the settings gave a value.
	defaulted []string

	config   string
	noConfig bool

	output, dir                         string
	keepPath, serverName, fsync, dryRun bool
	ifExists                            fetch.IfExists
	mode                                mode

	delete, move, check bool
	maxDelete           int

	inputs     []string
	base       string
	charset    uri.Charset
	span       span
	compressed bool
	shard      shard

	checksums, sums []string
	treeSums        string
	acceptHTML      bool
	maxSize         int64

	columns                        columns
	keepQuery                      []string
	fallbacks, signers, signatures []string
	cache                          string
	locked, offline, update        bool

	recursive, glob, links bool
	depth                  int
	include, exclude       []string
	newerThan, olderThan   moment

	extract, archive bool
	outsideLinks     bool
	strip            int
	members          []string

	connections, jobs, retries            int
	connectTimeout, stallTimeout, maxTime time.Duration
	retryDelay                            time.Duration
	limitRate                             int64
	proxy, protocols                      string
	pins                                  []string
	ipv4, ipv6                            bool

	headers                                                                    []string
	user, userAgent, netrcFile, cookies, cacert, cert, key                     string
	noNetrc, anonymous, insecure, legacyTLS, ftpTLS, allowDowngrade, untrusted bool

	quiet, verbose, json bool
	log, failed          string
	showHeaders          bool

	relativeTo string
	strict     bool

	from, bodyFile, smtp string
	attachments          []string
	open, send           bool
}

func newFlags() *flags {
	f := &flags{retries: 4, connectTimeout: 30 * time.Second, stallTimeout: 30 * time.Second}
	f.defineURLAndMail()
	f.defineSync()
	f.defineSaving()
	f.defineCache()
	f.defineSelection()
	f.defineConnection()

	set := f.group("Display")
	set.BoolVarP(&f.quiet, "quiet", "q", false, "show errors only")
	set.BoolVarP(&f.verbose, "verbose", "v", false, "show the dialogue with servers, without secrets")
	set.BoolVar(&f.json, "json", false, "print one JSON object a line")

	set = f.group("Record")
	set.StringVar(&f.log, "log", "", "append a line of JSON for each file to `FILE`")
	set.StringVar(&f.failed, "failed", "", "write the files that fail to `FILE`, as a list for -i")

	set = f.group("Reply")
	set.BoolVar(&f.showHeaders, "headers", false, "show the reply's headers too")

	set = f.group("Settings")
	set.StringVar(&f.config, "config", "", "read defaults from `FILE`, not from the user's config.toml")
	set.BoolVar(&f.noConfig, "no-config", false, "read no defaults")

	// With these, letting the last value win would drop a check, or bytes.
	for name := range strings.FieldsSeq("tree-sums range body-file cookies log failed config proto") {
		flag := f.lookup(name)
		flag.Value = &once{Value: flag.Value}
	}
	return f
}

func (f *flags) defineURLAndMail() {
	set := f.group("URL")
	set.StringVar(&f.relativeTo, "relative-to", "", "print the shortest reference from this `URL`")
	set.BoolVar(&f.strict, "strict", false, "follow the WHATWG standard exactly, and guess nothing")

	set = f.group("Mail")
	set.StringVar(&f.from, "from", "", "the sender's `ADDRESS`")
	set.StringArrayVar(&f.attachments, "attach", nil, "attach a `FILE` (repeatable)")
	set.StringVar(&f.bodyFile, "body-file", "", "take the body from a `FILE`, or from stdin for -")
	set.BoolVar(&f.open, "open", false, "hand the draft to the desktop's mail program")
	set.BoolVar(&f.send, "send", false, "send the message through --smtp")
	set.StringVar(&f.smtp, "smtp", "", "the mail server's `URL`: smtp[s]://user@host:port")
}

func (f *flags) defineSync() {
	set := f.group("Sync")
	set.BoolVar(&f.delete, "delete", false, "remove from the target what the source lacks, if all else succeeds")
	set.Var(count{&f.maxDelete, 0}, "max-delete", "remove nothing if more than `N` files would go (default: if under a tenth would be left)")
	set.BoolVar(&f.move, "move", false, "remove each source file once its copy is verified")
	set.BoolVar(&f.check, "check", false, "change nothing, print what differs, and exit 10 if anything does")
}

func (f *flags) defineSaving() {
	set := f.group("Output")
	set.StringVarP(&f.output, "output", "o", "", "save as `FILE`, or write to stdout for -")
	set.StringVarP(&f.dir, "dir", "d", "", "save in `DIR`, which is made if need be")
	set.BoolVar(&f.keepPath, "keep-path", false, "keep the URL's folders")
	set.BoolVarP(&f.serverName, "server-name", "J", false, "take the name from the server")
	set.TextVar(&f.ifExists, "if-exists", fetch.Update, "`MODE`: update, skip, overwrite, rename or fail (default update)")
	set.Lookup("if-exists").DefValue = ""
	set.Var(&f.mode, "chmod", "give each file this `MODE`, such as 755 or +x")
	set.BoolVar(&f.fsync, "fsync", false, "flush each file to the disk")
	set.BoolVar(&f.dryRun, "dry-run", false, "show what would be done, and write nothing")

	set = f.group("Input")
	set.StringArrayVarP(&f.inputs, "input", "i", nil, "read URLs from a `LIST` or a CSV table: a file, a URL or -")
	set.Var(&f.columns, "column", "take a table's url, name, size or checksum from `ROLE=HEADING` (repeatable)")
	set.StringArrayVar(&f.fallbacks, "fallback", nil, "try this `URL` too, for the same file (repeatable)")
	set.StringVar(&f.base, "base", "", "resolve relative references against this `URL`")
	set.TextVar(&f.charset, "url-charset", uri.UTF8, "`NAME`: utf-8, latin1 or windows-1252")
	set.Var(&f.span, "range", "get bytes `A-B`, counting from 0, or A- for the rest")
	set.BoolVar(&f.compressed, "compressed", false, "ask for compression in transit, and decode it")
	set.Var(&f.shard, "shard", "do part `I/N` of a list or tree; I counts from 0")

	set = f.group("Checks")
	set.StringArrayVar(&f.checksums, "checksum", nil, "verify by `ALGO:HEX` (sha256, sha512, sha1, md5; repeatable)")
	set.StringArrayVar(&f.sums, "sums", nil, "verify by a checksum `FILE` or URL, such as SHA256SUMS (repeatable)")
	set.StringVar(&f.treeSums, "tree-sums", "", "verify by the checksum file `NAME` in each folder")
	set.StringArrayVar(&f.signers, "signer", nil, "trust the OpenPGP, minisign or SSH key in `FILE` (repeatable)")
	set.StringArrayVar(&f.signatures, "signature", nil, "verify --sums, or else the download, by the signature in `FILE` or URL")
	set.BoolVar(&f.locked, "locked", false, "transfer nothing unless every file has a checksum")
	set.Var((*size)(&f.maxSize), "max-size", "refuse more than `SIZE`, such as 500M")
	set.BoolVar(&f.acceptHTML, "accept-html", false, "take an HTML page even if the name promises data")
}

func (f *flags) defineCache() {
	set := f.group("Cache")
	set.StringVar(&f.cache, "cache", "", "keep files that have a checksum in `DIR` (default $FETCH_CACHE_DIR)")
	set.BoolVar(&f.offline, "offline", false, "open no connection: use the cache, and files in place")

	set = f.group("Lock")
	set.StringArrayVar(&f.keepQuery, "keep-query", nil, "pin the query parameter `NAME`, though it looks like a credential (repeatable)")
	set.BoolVar(&f.update, "update", false, "renew the pins that exist, and show what changed")
}

func (f *flags) defineSelection() {
	set := f.group("Folders")
	set.BoolVarP(&f.recursive, "recursive", "r", false, "take a folder and all below it")
	set.Var(count{&f.depth, 1}, "depth", "go at most `N` levels down")
	set.BoolVar(&f.glob, "glob", false, "read *, **, [a-z] and {a,b} in the path as patterns")
	set.BoolVar(&f.links, "links", false, "take the files that an HTML page links to")
	set.StringArrayVar(&f.include, "include", nil, "take only files that match `PATTERN` (repeatable)")
	set.StringArrayVar(&f.exclude, "exclude", nil, "leave out what matches `PATTERN` (repeatable)")
	set.Var(&f.newerThan, "newer-than", "take only files changed since `WHEN`: an age (1h, 7d) or a date")
	set.Var(&f.olderThan, "older-than", "take only files last changed before `WHEN`")

	set = f.group("Archives")
	set.BoolVar(&f.extract, "extract", false, "unpack a zip, tar or compressed file, once verified")
	set.Var(count{&f.strip, 0}, "strip-components", "drop `N` leading names from each unpacked path")
	set.BoolVar(&f.outsideLinks, "outside-links", false, "also unpack links that lead outside the folder")
	set.StringArrayVar(&f.members, "member", nil, "take only the member at `PATH` of a zip or tar (repeatable)")
	set.BoolVar(&f.archive, "archive", false, "list the members of a zip or tar")
}

func (f *flags) defineConnection() {
	set := f.group("Network")
	set.Var(count{&f.connections, 1}, "connections", "open `N` connections to one host (default 8, and 160 to a bucket)")
	set.VarP(count{&f.jobs, 1}, "jobs", "j", "have `N` files in flight (default automatic)")
	set.Var(count{&f.retries, 0}, "retries", "retry `N` times without progress")
	set.Var((*duration)(&f.retryDelay), "retry-delay", "pause this `TIME` before the first retry, and longer later (default 0.5)")
	set.Var((*duration)(&f.connectTimeout), "connect-timeout", "wait this `TIME` for a connection")
	set.Var((*duration)(&f.stallTimeout), "stall-timeout", "reconnect after this `TIME` of silence")
	set.Var((*duration)(&f.maxTime), "max-time", "give up after this `TIME` in all, such as 90 or 5m")
	set.Var((*size)(&f.limitRate), "limit-rate", "transfer at most `SIZE` a second, such as 2M")
	set.StringVar(&f.proxy, "proxy", "", "use an http, https or socks5 proxy's `URL`, or direct")
	set.StringArrayVar(&f.pins, "resolve", nil, "connect to `HOST:PORT:ADDRESS`, and ask no DNS (repeatable)")
	set.BoolVar(&f.ipv4, "ipv4", false, "connect by IPv4 alone")
	set.BoolVar(&f.ipv6, "ipv6", false, "connect by IPv6 alone")
	set.StringVar(&f.protocols, "proto", "", "allow only these `SCHEMES`, on every hop: =https or -ftp")

	set = f.group("Access")
	set.StringArrayVarP(&f.headers, "header", "H", nil, "send `'NAME: VALUE'`, or those in @FILE, to the URL's own host (repeatable)")
	set.StringVar(&f.userAgent, "user-agent", "", "send this `NAME` as the User-Agent")
	set.StringVarP(&f.user, "user", "u", "", "log in as `USER[:PASSWORD]`; asks for a missing password")
	set.StringVar(&f.netrcFile, "netrc-file", "", "read logins from `FILE`, not from ~/.netrc")
	set.BoolVar(&f.noNetrc, "no-netrc", false, "do not read ~/.netrc")
	set.BoolVar(&f.anonymous, "anonymous", false, "send no credentials to s3, gs, az or hf")
	set.StringVar(&f.cookies, "cookies", "", "read cookies from a Netscape `FILE`")
	set.StringVar(&f.cacert, "cacert", "", "trust only the authorities in this PEM `FILE`")
	set.StringVar(&f.cert, "cert", "", "present the client certificate in this PEM `FILE`")
	set.StringVar(&f.key, "key", "", "the `FILE` with the key of --cert, or an SSH key")
	set.BoolVar(&f.insecure, "insecure", false, "accept any TLS certificate")
	set.BoolVar(&f.legacyTLS, "legacy-tls", false, "allow RSA key exchange, TLS 1.0 and names only in the CN")
	set.BoolVar(&f.ftpTLS, "ftp-tls", false, "require AUTH TLS on ftp:// URLs")
	set.BoolVar(&f.allowDowngrade, "allow-downgrade", false, "follow a redirect from TLS to plain text")
	set.BoolVar(&f.untrusted, "untrusted", false, "allow only public http(s) addresses, and 1 GiB")
}

func (f *flags) group(name string) *pflag.FlagSet {
	set := pflag.NewFlagSet(name, pflag.ContinueOnError)
	set.SortFlags = false
	f.groups = append(f.groups, set)
	return set
}
