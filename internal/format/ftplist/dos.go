package ftplist

import (
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/lazyregexp"
)

var dosLine = lazyregexp.New(`(?i)^\s*(\d{1,4}[-/.]\d\d?[-/.]\d{2,4})\s+(\d\d?:\d\d)(?::\d\d)?(?: ?([AP]M)\s*|\s+)(?:<(\w+)> {1,10}|(\d[\d,.]*) )(.+)$`)

// parseDOS reads the listings of IIS and its imitators.
func parseDOS(line string) (Entry, bool) {
	columns := dosLine().FindStringSubmatch(line)
	if columns == nil {
		return Entry{}, false
	}
	date, clock, half, kind, size := columns[1], columns[2], strings.ToUpper(columns[3]), columns[4], columns[5]
	entry := Entry{Name: columns[6]}
	switch strings.ToUpper(kind) {
	case "":
		var err error
		if entry.Size, err = strconv.ParseInt(strings.NewReplacer(",", "", ".", "").Replace(size), 10, 64); err != nil {
			return Entry{}, false
		}
	case "DIR":
		entry.Mode = fs.ModeDir
	default: // JUNCTION, SYMLINK or SYMLINKD, with the target in brackets
		entry.Mode = fs.ModeSymlink
		entry.Name, _, _ = strings.Cut(entry.Name, " [")
	}
	for _, dateLayout := range []string{"1-2-06", "1-2-2006", "2006-1-2", "2.1.06", "2.1.2006"} {
		for _, clockLayout := range []string{" 3:04PM", " 15:04"} {
			if t, err := time.Parse(dateLayout+clockLayout, strings.ReplaceAll(date, "/", "-")+" "+clock+half); err == nil {
				entry.ModTime = t
				return entry, true
			}
		}
	}
	return entry, true
}
