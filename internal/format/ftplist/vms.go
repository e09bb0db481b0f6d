package ftplist

import (
	"io/fs"
	"strconv"
	"strings"
	"time"
)

const vmsBlock = 512

// parseVMS reads OpenVMS's DIRECTORY output. Names there have no case, and
// without its version a name means the newest.
func parseVMS(line string) (Entry, bool) {
	columns := strings.Fields(line)
	if len(columns) < 3 || !isVMSName(columns[0]) {
		return Entry{}, false
	}
	name, _, _ := strings.Cut(strings.ToLower(columns[0]), ";")
	entry := Entry{Name: name, Size: -1, RoughSize: true}
	if folder, ok := strings.CutSuffix(name, ".dir"); ok {
		entry.Name, entry.Mode = folder, fs.ModeDir
	}
	used, _, _ := strings.Cut(columns[1], "/")
	if blocks, err := strconv.ParseUint(used, 10, 48); err == nil {
		entry.Size, columns = int64(blocks)*vmsBlock, columns[1:]
	}
	if len(columns) < 3 {
		return Entry{}, false
	}
	clock := columns[2]
	var err error
	entry.ModTime, err = time.Parse("2-Jan-2006 15:04", columns[1]+" "+clock[:min(len(clock), 5)])
	return entry, err == nil && entry.Name != ""
}

func isVMSName(text string) bool {
	name, version, _ := strings.Cut(text, ";")
	_, err := strconv.ParseUint(version, 10, 16)
	return err == nil && name != "" && !strings.ContainsAny(name, " *")
}
