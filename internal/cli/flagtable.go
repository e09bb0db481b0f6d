package cli

import (
	"io/fs"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/uri"
)

// flags holds the value of every flag. A value that may be a secret is a plain
// string, since pflag's errors quote a value that it cannot parse.
type flags struct {
	flagSet

	config   string
	noConfig bool

	output, dir                         string
	keepPath, serverName, fsync, dryRun bool
	ifExists                            fetch.IfExists
	mode                                fs.FileMode

	delete, move, check bool
	maxDelete           int

	inputs     []string
	base       string
	charset    uri.Charset
	byteRange  byteRange
	compressed bool
	shard      shard

	checksums, sums []string
	treeSums        string
	acceptHTML      bool
	maxSize         int64

	columns                        fetch.Columns
	keepQuery                      []string
	fallbacks, signers, signatures []string
	cache                          string
	locked, offline, update        bool

	recursive, glob, links bool
	depth                  int
	include, exclude       []string
	newerThan, olderThan   time.Time

	extract, archive bool
	outsideLinks     bool
	strip            int
	members          []string

	connections, jobs, retries            int
	connectTimeout, stallTimeout, maxTime time.Duration
	retryDelay                            time.Duration
	limitRate                             int64
	proxy, protocols                      string
	resolve                               []string
	ipv4, ipv6                            bool

	headers                                                                    []string
	user, userAgent, netrcFile, cookies, cacert, cert, key                     string
	noNetrc, anonymous, insecure, legacyTLS, ftpTLS, allowDowngrade, untrusted bool

	profile, endpoint, region string
	// Only a bucket's table sets these.
	credentialsFile, account, connectionString string

	quiet, verbose, json bool
	log, failed          string
	showHeaders          bool

	expires time.Duration
	upload  bool

	relativeTo string
	strict     bool

	from, bodyFile, smtp string
	attachments          []string
	open, send           bool
}

func newFlags() *flags {
	f := &flags{retries: 4, connectTimeout: 30 * time.Second, stallTimeout: 30 * time.Second}
	f.flagSet = newFlagSet(f.table())
	return f
}

// expands reports whether a flag makes one URL stand for many files.
func (f *flags) expands() bool { return f.given(expanding()...) != "" }

// mayNameMany reports whether there is a list, or a flag that makes one URL stand for many files.
func (f *flags) mayNameMany() bool { return len(f.inputs) > 0 || f.expands() }

// setCommand records the command that runs. "get -o -" runs as cat, so it refuses the flags that cat lacks and that would matter.
func (f *flags) setCommand(command commandSet) error {
	f.command = command
	if command == cmdGet && f.output == "-" {
		f.command = cmdCat
	}
	if f.command != cmdCat {
		return nil
	}
	refused := f.namesWhere(func(row *flagRow) bool {
		isTaken := row.name == "output" || row.commands.has(cmdCat)
		return !isTaken && row.traits&ignoredForStdout == 0
	})
	if flag := f.given(append(refused, "json")...); flag != "" {
		return usage("%s does not go with writing to stdout", flag)
	}
	return nil
}

// table returns every flag, bound to the fields of f, in the order of the help.
// To add a flag, add a row here and a field to [flags].
func (f *flags) table() []flagGroup {
	return []flagGroup{{"URL", []flagRow{
		{name: "relative-to", bind: text(&f.relativeTo), commands: cmdURL, help: "print the shortest reference from this `URL`"},
		{name: "strict", bind: boolean(&f.strict), commands: cmdURL, setting: global, help: "follow the WHATWG standard exactly, and guess nothing"},
	}}, {"Link", []flagRow{
		{name: "expires", bind: parsed("time", &f.expires, parseLifetime), commands: cmdPresign, setting: global, help: "let the link work for this `TIME`, such as 15m or 7d (default 1h)"},
		{name: "upload", bind: boolean(&f.upload), commands: cmdPresign, help: "sign a link that writes the object, and does not read it"},
	}}, {"Mail", []flagRow{
		{name: "from", bind: text(&f.from), commands: cmdMail, setting: global, help: "the sender's `ADDRESS`"},
		{name: "attach", bind: texts(&f.attachments), commands: cmdMail, help: "attach a `FILE` (repeatable)"},
		{name: "body-file", bind: text(&f.bodyFile), commands: cmdMail, traits: onlyOnce, help: "take the body from a `FILE`, or from stdin for -"},
		{name: "open", bind: boolean(&f.open), commands: cmdMail, conflicts: names{"output"}, help: "hand the draft to the desktop's mail program"},
		{name: "send", bind: boolean(&f.send), commands: cmdMail, setting: irreversible, needs: names{"smtp"}, conflicts: names{"open", "output"},
			help: "send the message through --smtp"},
		{name: "smtp", bind: text(&f.smtp), commands: cmdMail, setting: global, needs: names{"send"}, help: "the mail server's `URL`: smtp[s]://user@host:port"},
	}}, {"Sync", []flagRow{
		{name: "delete", bind: boolean(&f.delete), commands: cmdSync, setting: irreversible, option: fetch.WithDelete,
			help: "remove from the target what the source lacks, if all else succeeds"},
		{name: "max-delete", bind: parsed("count", &f.maxDelete, atLeast(0)), commands: cmdSync | cmdRm, setting: global, option: with(fetch.WithMaxDelete, &f.maxDelete),
			needs: names{"delete"}, help: "remove nothing if more than `N` files would go (default: if under a tenth would be left)",
			helpIn: helps{cmdRm: "remove nothing if more than `N` files would go; all of a bucket, server or disk needs it"}},
		{name: "move", bind: boolean(&f.move), commands: cmdSync, setting: irreversible, option: fetch.WithMove,
			conflicts: names{"delete", "check"}, help: "remove each source file once its copy is verified"},
		{name: "check", bind: boolean(&f.check), commands: cmdSync, option: fetch.WithCheck, help: "change nothing, print what differs, and exit 10 if anything does"},
	}}, {"Output", []flagRow{
		{name: "output", letter: "o", bind: text(&f.output), commands: cmdGet | cmdLock | cmdMail, traits: impliesSaving, conflicts: names{"extract", "shard"},
			help: "save as `FILE`, or write to stdout for -", helpIn: helps{cmdLock: "write the lock to `FILE`, and not to fetch.lock"}},
		{name: "dir", letter: "d", bind: text(&f.dir), commands: cmdGet | cmdVerify, setting: global, traits: namesDir | ignoredForStdout, yieldsTo: names{"output"},
			help: "save in `DIR`, which is made if need be", helpIn: helps{cmdVerify: "look for the files in `DIR`"}},
		{name: "keep-path", bind: boolean(&f.keepPath), commands: cmdGet | cmdLock | cmdVerify, setting: global, traits: impliesSaving | ignoredForStdout, option: fetch.WithKeepPath,
			help: "keep the URL's folders", helpIn: helps{cmdVerify: "look for each file below its URL's folders"}},
		{name: "server-name", letter: "J", bind: boolean(&f.serverName), commands: cmdGet, setting: global, traits: impliesSaving | ignoredForStdout, option: fetch.WithServerName,
			help: "take the name from the server"},
		{name: "if-exists", bind: encoded(&f.ifExists), commands: cmdGet | senders, setting: global, noDefaultIn: senders, traits: impliesSaving | ignoredForStdout | defaultInHelp,
			option: with(fetch.WithIfExists, &f.ifExists), choices: []string{"update", "skip", "overwrite", "rename", "fail"},
			help: "`MODE`: update, skip, overwrite, rename or fail (default update)",
			helpIn: helps{
				cmdPut: "`MODE`: overwrite, update, skip, rename or fail (default overwrite)",
				cmdMv:  "`MODE`: fail, skip, rename, update or overwrite (default fail)",
			}},
		{name: "chmod", bind: parsed("mode", &f.mode, parseChmod), commands: cmdGet, setting: global, traits: impliesSaving, option: with(fetch.WithMode, &f.mode),
			help: "give each file this `MODE`, such as 755 or +x"},
		{name: "fsync", bind: boolean(&f.fsync), commands: cmdGet | cmdSync, setting: global, traits: ignoredForStdout, option: fetch.WithFsync, help: "flush each file to the disk"},
		{name: "dry-run", bind: boolean(&f.dryRun), commands: cmdGet | senders | cmdRm | cmdLock, traits: impliesSaving, option: fetch.WithDryRun,
			help: "show what would be done, and write nothing", helpIn: helps{senders | cmdRm: "show what would be done, and write nothing (also -n)"}},
	}}, {"Input", []flagRow{
		{name: "input", letter: "i", bind: texts(&f.inputs), commands: listReaders, traits: impliesSaving, help: "read URLs from a `LIST` or a CSV table: a file, a URL or -"},
		{name: "column", bind: parsed("column", &f.columns, f.withColumn), commands: listReaders, needs: names{"input"},
			help: "take a table's url, name, size or checksum from `ROLE=HEADING` (repeatable)"},
		{name: "fallback", bind: texts(&f.fallbacks), commands: downloaders, traits: noEmptyItem, help: "try this `URL` too, for the same file (repeatable)"},
		{name: "base", bind: text(&f.base), commands: networked&^(cmdSync|cmdMv|cmdRm) | cmdVerify | cmdURL, help: "resolve relative references against this `URL`"},
		{name: "url-charset", bind: encoded(&f.charset), commands: networked | cmdVerify | cmdURL, setting: global,
			choices: []string{"utf-8", "latin1", "windows-1252"}, help: "`NAME`: utf-8, latin1 or windows-1252"},
		{name: "range", bind: parsed("range", &f.byteRange, parseRange), commands: cmdGet | cmdCat, traits: onlyOnce, option: f.byteRange.option, conflicts: expanding(),
			help: "get bytes `A-B`, counting from 0, A- for the rest, or -N for the last N"},
		{name: "compressed", bind: boolean(&f.compressed), commands: cmdGet | cmdCat, setting: global, option: fetch.WithCompression, yieldsTo: names{"range"},
			help: "ask for compression in transit, and decode it"},
		{name: "shard", bind: parsed("shard", &f.shard, parseShard), commands: cmdGet | cmdSync, option: f.shard.option, help: "do part `I/N` of a list or tree; I counts from 0"},
	}}, {"Checks", []flagRow{
		{name: "checksum", bind: texts(&f.checksums), commands: listReaders | cmdPut, traits: noEmptyItem, conflicts: expanding("input", "sums"),
			help: "verify by `ALGO:HEX` (sha256, sha512, sha1, md5; repeatable)"},
		{name: "sums", bind: texts(&f.sums), commands: listReaders, traits: noEmptyItem, conflicts: names{"tree-sums"},
			help: "verify by a checksum `FILE` or URL, such as SHA256SUMS (repeatable)"},
		{name: "tree-sums", bind: text(&f.treeSums), commands: cmdGet | cmdLock, traits: onlyOnce, option: with(fetch.WithTreeSums, &f.treeSums),
			needs: names{"recursive", "glob"}, help: "verify by the checksum file `NAME` in each folder"},
		{name: "signer", bind: texts(&f.signers), commands: listReaders, setting: global, traits: noEmptyItem | relativeToSettings, conflicts: names{"tree-sums", "range"},
			needs: names{"signature", "sums"}, worksAloneIn: listReaders, help: "trust the OpenPGP, minisign or SSH key in `FILE` (repeatable)"},
		{name: "signature", bind: texts(&f.signatures), commands: listReaders, traits: noEmptyItem, needs: names{"signer"},
			help:   "verify --sums, or else the download, by the signature in `FILE` or URL",
			helpIn: helps{cmdVerify: "verify --sums, or else the file, by the signature in `FILE` or URL"}},
		{name: "locked", bind: boolean(&f.locked), commands: cmdGet | cmdCat, setting: global, option: fetch.WithLocked, help: "transfer nothing unless every file has a checksum"},
		{name: "max-size", bind: parsed("size", &f.maxSize, parseSize), commands: transferrers | cmdPrune, setting: global, noDefaultIn: cmdPrune, option: with(fetch.WithMaxSize, &f.maxSize),
			help: "refuse more than `SIZE`, such as 500M", helpIn: helps{cmdPrune: "remove the least recently used until at most `SIZE` is left"}},
		{name: "accept-html", bind: boolean(&f.acceptHTML), commands: transferrers, setting: global, option: fetch.WithAcceptHTML,
			help: "take an HTML page even if the name promises data"},
	}}, {"Cache", []flagRow{
		{name: "cache", bind: text(&f.cache), commands: downloaders | cmdCache | cmdPrune, setting: global, traits: namesDir | relativeToSettings,
			help:   "keep files that have a checksum in `DIR` (default $FETCH_CACHE_DIR)",
			helpIn: helps{cmdCache | cmdPrune: "the cache is in `DIR` (default $FETCH_CACHE_DIR)"}},
		{name: "offline", bind: boolean(&f.offline), commands: listReaders, setting: global, help: "open no connection: use the cache, and files in place",
			helpIn: helps{cmdCat: "open no connection: use the cache", cmdVerify: "open no connection: read only local lists, checksum files and signatures"}},
	}}, {"Lock", []flagRow{
		{name: "keep-query", bind: texts(&f.keepQuery), commands: cmdLock, setting: global, option: withAll(fetch.WithKeepQuery, &f.keepQuery),
			help: "pin the query parameter `NAME`, though it looks like a credential (repeatable)"},
		{name: "update", bind: boolean(&f.update), commands: cmdLock, setting: irreversible, option: fetch.WithRenewal, help: "renew the pins that exist, and show what changed"},
	}}, {"Folders", []flagRow{
		{name: "recursive", letter: "r", bind: boolean(&f.recursive), commands: walkers | cmdPut | cmdMv | cmdRm, traits: impliesSaving, option: fetch.WithRecursion, help: "take a folder and all below it",
			helpIn: helps{cmdLs: "list all below the folder too"}},
		{name: "depth", bind: parsed("count", &f.depth, atLeast(1)), commands: choosers, option: with(fetch.WithDepth, &f.depth),
			needs: names{"recursive", "glob"}, worksAloneIn: cmdLs | cmdDu, help: "go at most `N` levels down"},
		{name: "glob", bind: boolean(&f.glob), commands: walkers | cmdCat | cmdRm | cmdDu | cmdMv, traits: impliesSaving, option: fetch.WithGlob, help: "read *, **, [a-z] and {a,b} in the path as patterns"},
		{name: "links", bind: boolean(&f.links), commands: walkers, traits: impliesSaving, option: fetch.WithLinks, conflicts: names{"recursive", "glob"},
			help: "take the files that an HTML page links to", helpIn: helps{cmdLs: "list the files that an HTML page links to"}},
		{name: "include", bind: texts(&f.include), commands: choosers, setting: global, noDefaultIn: cmdRm, option: withAll(fetch.WithInclude, &f.include),
			needs: expanding(), worksAloneIn: cmdLs | cmdDu, help: "take only files that match `PATTERN` (repeatable)"},
		{name: "exclude", bind: texts(&f.exclude), commands: choosers, setting: global, option: withAll(fetch.WithExclude, &f.exclude),
			needs: expanding(), worksAloneIn: cmdLs | cmdDu, help: "leave out what matches `PATTERN` (repeatable)"},
		{name: "newer-than", bind: parsed("when", &f.newerThan, parseWhen), commands: choosers, option: with(fetch.WithNewerThan, &f.newerThan),
			needs: names{"recursive", "glob"}, worksAloneIn: cmdLs | cmdDu, help: "take only files changed since `WHEN`: an age (1h, 7d) or a date"},
		{name: "older-than", bind: parsed("when", &f.olderThan, parseWhen), commands: choosers | cmdPrune, option: with(fetch.WithOlderThan, &f.olderThan),
			needs: names{"recursive", "glob"}, worksAloneIn: cmdLs | cmdDu, help: "take only files last changed before `WHEN`",
			helpIn: helps{cmdPrune: "remove the files not used since `WHEN`: an age (30d) or a date"}},
	}}, {"Archives", []flagRow{
		{name: "extract", bind: boolean(&f.extract), commands: cmdGet, traits: impliesSaving, conflicts: expanding("member", "shard", "server-name", "keep-path"),
			help: "unpack a zip, tar or compressed file, once verified"},
		{name: "strip-components", bind: parsed("count", &f.strip, atLeast(0)), commands: cmdGet, needs: names{"extract"}, help: "drop `N` leading names from each unpacked path"},
		{name: "outside-links", bind: boolean(&f.outsideLinks), commands: cmdGet, setting: global, needs: names{"extract"}, help: "also unpack links that lead outside the folder"},
		{name: "member", bind: texts(&f.members), commands: cmdGet | cmdCat, traits: noEmptyItem | impliesSaving, conflicts: expanding("shard", "server-name", "keep-path", "range"),
			help: "take only the members of a zip or tar that match `PATH` or a pattern (repeatable)"},
		{name: "archive", bind: boolean(&f.archive), commands: cmdLs, conflicts: names{"glob", "links", "include", "exclude", "depth", "newer-than", "older-than"},
			help: "list the members of a zip or tar"},
	}}, {"Network", []flagRow{
		{name: "connections", bind: parsed("count", &f.connections, atLeast(1)), commands: networked, setting: perHost, help: "open `N` connections to one host (default 8, and 160 to a bucket); on SFTP, N files share them (default 80)"},
		{name: "jobs", letter: "j", bind: parsed("count", &f.jobs, atLeast(1)), commands: networked | cmdVerify, setting: global, option: with(fetch.WithJobs, &f.jobs),
			help: "have `N` files in flight (default automatic)", helpIn: helps{cmdStat | cmdLs | cmdDu | cmdPresign: "have at most `N` files in flight; this command takes one URL at a time"}},
		{name: "retries", bind: parsed("count", &f.retries, atLeast(0)), commands: networked, setting: global, help: "retry `N` times without progress"},
		{name: "retry-delay", bind: parsed("time", &f.retryDelay, parseDuration), commands: networked, setting: global,
			help: "pause this `TIME` before the first retry, and longer later (default 0.5)"},
		{name: "connect-timeout", bind: parsed("time", &f.connectTimeout, parseDuration), commands: networked, setting: global, help: "wait this `TIME` for a connection"},
		{name: "stall-timeout", bind: parsed("time", &f.stallTimeout, parseDuration), commands: networked | cmdMail, setting: global,
			help: "reconnect after this `TIME` of silence", helpIn: helps{cmdMail: "give up after this `TIME` of silence"}},
		{name: "max-time", bind: parsed("time", &f.maxTime, parseDuration), commands: networked | cmdMail, setting: global, help: "give up after this `TIME` in all, such as 90 or 5m"},
		{name: "limit-rate", bind: parsed("size", &f.limitRate, parseSize), commands: networked, setting: global, help: "transfer at most `SIZE` a second, such as 2M"},
		{name: "proxy", bind: text(&f.proxy), commands: networked, setting: perHost, traits: mayBeEmpty, yieldsTo: names{"untrusted"},
			help: "use an http, https or socks5 proxy's `URL`, or direct"},
		{name: "resolve", bind: texts(&f.resolve), commands: networked, setting: global, conflicts: names{"untrusted"},
			help: "connect to `HOST:PORT:ADDRESS`, and ask no DNS (repeatable)"},
		{name: "ipv4", bind: boolean(&f.ipv4), commands: networked, setting: global, conflicts: names{"ipv6"}, help: "connect by IPv4 alone"},
		{name: "ipv6", bind: boolean(&f.ipv6), commands: networked, setting: global, help: "connect by IPv6 alone"},
		{name: "proto", bind: text(&f.protocols), commands: networked, setting: global, traits: onlyOnce, help: "allow only these `SCHEMES`, on every hop: =https or -ftp"},
	}}, {"Access", []flagRow{
		{name: "header", letter: "H", bind: texts(&f.headers), commands: networked, setting: perHost, traits: partOfLogin,
			help: "send `'NAME: VALUE'`, or those in @FILE, to the URL's own host (repeatable)"},
		{name: "user-agent", bind: text(&f.userAgent), commands: networked, setting: perHost, traits: partOfLogin, help: "send this `NAME` as the User-Agent"},
		{name: "user", letter: "u", bind: text(&f.user), commands: networked | cmdMail, setting: perHost, traits: partOfLogin,
			help: "log in as `USER[:PASSWORD]`; asks for a missing password"},
		{name: "netrc-file", bind: text(&f.netrcFile), commands: networked | cmdMail, setting: global, traits: relativeToSettings, yieldsTo: names{"no-netrc", "untrusted"},
			help: "read logins from `FILE`, not from ~/.netrc"},
		{name: "no-netrc", bind: boolean(&f.noNetrc), commands: networked | cmdMail, setting: global, yieldsTo: names{"netrc-file", "untrusted"}, help: "do not read ~/.netrc"},
		{name: "cookies", bind: text(&f.cookies), commands: networked, setting: global, traits: onlyOnce | relativeToSettings, yieldsTo: names{"untrusted"},
			help: "read cookies from a Netscape `FILE`"},
		{name: "cacert", bind: text(&f.cacert), commands: networked | cmdMail, setting: perHost, traits: partOfTLS | relativeToSettings,
			help: "trust only the authorities in this PEM `FILE`"},
		{name: "cert", bind: text(&f.cert), commands: networked | cmdMail, setting: perHost, traits: partOfTLS | relativeToSettings, yieldsTo: names{"key", "untrusted"},
			help: "present the client certificate in this PEM `FILE`"},
		{name: "key", bind: text(&f.key), commands: networked | cmdMail, setting: perHost, traits: partOfTLS | relativeToSettings, yieldsTo: names{"cert", "untrusted"},
			help: "the `FILE` with the key of --cert, or an SSH key", helpIn: helps{cmdMail: "the `FILE` with the key of --cert"}},
		{name: "insecure", bind: boolean(&f.insecure), commands: networked | cmdMail, setting: perHost, traits: partOfTLS, yieldsTo: names{"cacert", "untrusted"},
			help: "accept any TLS certificate"},
		{name: "legacy-tls", bind: boolean(&f.legacyTLS), commands: networked, setting: perHost, yieldsTo: names{"untrusted"},
			help: "allow RSA key exchange, TLS 1.0 and names only in the CN"},
		{name: "ftp-tls", bind: boolean(&f.ftpTLS), commands: networked, setting: global, help: "require AUTH TLS on ftp:// URLs"},
		{name: "allow-downgrade", bind: boolean(&f.allowDowngrade), commands: networked, setting: global, yieldsTo: names{"untrusted"}, help: "follow a redirect from TLS to plain text"},
		{name: "untrusted", bind: boolean(&f.untrusted), commands: networked, setting: global, help: "allow only public http(s) addresses, and 1 GiB"},
	}}, {"Buckets", []flagRow{
		{name: "anonymous", bind: boolean(&f.anonymous), commands: networked, setting: perHost, stores: names{"s3", "gs", "az", "hf"}, yieldsTo: names{"profile"},
			help: "send no credentials to s3, gs, az or hf (also --no-sign-request)"},
		{name: "profile", bind: text(&f.profile), commands: networked, setting: perHost, stores: names{"s3"}, traits: onlyOnce, help: "use the AWS profile of this `NAME` for s3"},
		{name: "endpoint-url", bind: text(&f.endpoint), commands: networked, setting: perHost, stores: names{"s3", "gs", "az"}, traits: onlyOnce,
			help: "find s3 buckets at this `URL`, and not at Amazon"},
		{name: "region", bind: text(&f.region), commands: networked, setting: perHost, stores: names{"s3"}, traits: onlyOnce, help: "look for s3 buckets in this `REGION` first"},
		{name: "credentials-file", bind: text(&f.credentialsFile), setting: onlyPerHost, stores: names{"gs"}, traits: relativeToSettings},
		{name: "account", bind: text(&f.account), setting: onlyPerHost, stores: names{"az"}},
		{name: "connection-string", bind: text(&f.connectionString), setting: onlyPerHost, stores: names{"az"}},
	}}, {"Display", []flagRow{
		{name: "quiet", letter: "q", bind: boolean(&f.quiet), commands: allCommands &^ cmdCache, setting: global, yieldsTo: names{"verbose"}, help: "show errors only"},
		{name: "verbose", letter: "v", bind: boolean(&f.verbose), commands: allCommands &^ (cmdCache | cmdPrune), setting: global, yieldsTo: names{"quiet"},
			help: "show the dialogue with servers, without secrets", helpIn: helps{
				cmdVerify: "also show the files that match", cmdURL | cmdMail | cmdSchemes: "show which settings file is read",
			}},
		{name: "json", bind: boolean(&f.json), commands: allCommands &^ cmdMail, setting: global, traits: impliesSaving,
			help: "print one JSON object a line", helpIn: helps{cmdCat: "refused, since stdout holds the content"}},
	}}, {"Record", []flagRow{
		{name: "log", bind: text(&f.log), commands: cmdGet | senders | cmdRm, setting: global, traits: onlyOnce,
			conflicts: names{"dry-run", "check"}, conflictHint: ", since nothing is done; use --json", help: "append a line of JSON for each file, and one for the run, to `FILE`"},
		{name: "failed", bind: text(&f.failed), commands: cmdGet, traits: onlyOnce | impliesSaving, conflicts: names{"output", "extract", "member", "checksum", "dry-run"},
			help: "write the files that fail to `FILE`, as a list for -i"},
	}}, {"Reply", []flagRow{
		{name: "headers", bind: boolean(&f.showHeaders), commands: cmdStat, help: "show the reply's headers too"},
	}}, {"Settings", []flagRow{
		{name: "config", bind: text(&f.config), commands: allCommands, traits: onlyOnce, conflicts: names{"no-config"}, help: "read defaults from `FILE`, not from the user's config.toml"},
		{name: "no-config", bind: boolean(&f.noConfig), commands: allCommands, help: "read no defaults"},
	}}}
}

// expanding returns the flags that make one URL stand for many files, and then the others.
func expanding(others ...string) names { return append(names{"recursive", "glob", "links"}, others...) }
