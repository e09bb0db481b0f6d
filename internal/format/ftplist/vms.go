package ftplist

import (
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/lazyregexp"
)

const vmsBlock = 512

// parseVMS reads OpenVMS's DIRECTORY output. Names there have no case, and
// without its version a name means the newest.
func parseVMS(line string) (Entry, bool) {
	columns := strings.Fields(line)
	if len(columns) < 3 || !isVMSName(columns[0]) {
		return Entry{}, false
	}
	name, isFolder := vmsName(columns[0])
	entry := Entry{Name: name, Size: -1, RoughSize: true}
	if isFolder {
		entry.Mode = fs.ModeDir
	}
	used, _, _ := strings.Cut(columns[1], "/")
	if blocks, err := strconv.ParseUint(used, 10, 48); err == nil {
		entry.Size, columns = int64(blocks)*vmsBlock, columns[1:]
	} else if strings.Trim(used, "*") == "" { // too large for its column
		columns = columns[1:]
	}
	if len(columns) < 3 {
		return Entry{}, false
	}
	clock := columns[2]
	var err error
	entry.ModTime, err = time.Parse("2-Jan-2006 15:04", columns[1]+" "+clock[:min(len(clock), 5)])
	return entry, err == nil && entry.Name != ""
}

// vmsName returns the name that text starts with, as commands take it.
func vmsName(text string) (name string, isFolder bool) {
	name, _, _ = strings.Cut(strings.ToLower(text), ";")
	if _, bare, found := strings.Cut(name, "]"); found && strings.Contains(name, ":[") { // DISK:[FOLDER]NAME
		name = bare
	}
	return strings.CutSuffix(name, ".dir")
}

// vmsDenial matches a name that has an error message in place of its columns.
var vmsDenial = lazyregexp.New(`(?i)^\s*[^\s;*]+;\d+\s.*(%\w+-[EFW]-(NO)?PRI?V|privilege|protection violation|(access|permission) denied)`)

func isVMSName(text string) bool {
	name, version, _ := strings.Cut(text, ";")
	_, err := strconv.ParseUint(version, 10, 16)
	return err == nil && name != "" && !strings.ContainsAny(name, " *")
}
