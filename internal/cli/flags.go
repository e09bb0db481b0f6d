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
	f.flagSet = newFlagSet(f.table())
	return f
}

// expands reports whether a flag makes one URL stand for many files.
func (f *flags) expands() bool { return f.given(expanding()...) != "" }

// mayNameMany reports whether there is a list, or a flag that makes one URL stand for many files.
func (f *flags) mayNameMany() bool { return len(f.inputs) > 0 || f.expands() }

// setCommand records the command that runs. "get -o -" runs as cat, so it refuses the flags that cat lacks.
func (f *flags) setCommand(command commandSet) error {
	f.command = command
	if command == cmdGet && f.output == "-" {
		f.command = cmdCat
	}
	if f.command != cmdCat {
		return nil
	}
	refused := f.namesWhere(func(row *flagRow) bool { return row.name != "output" && !row.commands.has(cmdCat) })
	if flag := f.given(append(refused, "json")...); flag != "" {
		return usage("%s does not go with writing to stdout", flag)
	}
	return nil
}
