package ftp

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jlaffaye/ftp"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/ftplist"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
)

// maxMDTMBatch is how many bytes of MDTM commands go in one write. Their replies must fit in the sockets' buffers,
// or both ends would wait to write.
const maxMDTMBatch = 16 << 10

// list reads a folder. It enters the folder and lists it with no argument,
// since servers read an argument as a pattern or as options, and list a
// missing folder as an empty one.
func (s *session) list(t target, markSymlinks bool) (*schemes.Listing, error) {
	if err := s.enter(t.path, s.passive(s.listCommand())...); err != nil {
		if isRefusal(err) {
			if info, _, _ := s.find(t); info.Size >= 0 {
				return nil, schemes.ErrNotDir
			}
		}
		return nil, err
	}
	raw, err := s.readListing()
	if err != nil {
		return nil, err
	}
	s.transfers++
	listing := &schemes.Listing{}
	if last := s.control.last; last.mentions("truncated") { // as pure-ftpd does at 10,000
		listing.Incomplete = &schemes.StatusError{Message: "the server cut the listing short: " + s.control.maskedReply().String()}
	} else if last.mentions("failed to open", "can't open", "permission denied") { // vsftpd and pure-ftpd say so in a 226
		return nil, &schemes.StatusError{Code: last.code, Message: s.control.maskedReply().String(), Kind: fs.ErrPermission}
	}
	if raw.Unread > 0 {
		listing.Incomplete = &schemes.StatusError{Message: fmt.Sprintf("%d of the listing's lines could not be read, such as %.120q", raw.Unread, s.control.hide(raw.FirstUnread))}
	}
	if len(raw.Withheld) > 0 {
		message := fmt.Sprintf("this login may not read %d of the folder's entries, such as %.120q", len(raw.Withheld), s.control.hide(raw.Withheld[0]))
		listing.Incomplete = &schemes.StatusError{Message: message, Kind: fs.ErrPermission}
	}
	s.stripFolder(raw.Entries, t.path)
	if markSymlinks {
		if raw.Entries, err = s.markSymlinks(raw.Entries); err != nil {
			return nil, err
		}
	}
	entries := s.dropUnusable(raw.Entries, listing)
	// MLSD's times are in UTC. Those of LIST and MDTM are in the server's zone if it is set up so, as Debian's vsftpd is.
	isZoneless := slices.ContainsFunc(entries, func(e ftplist.Entry) bool { return e.Mode&(fs.ModeDir|fs.ModeSymlink) == 0 && !e.ExactTime })
	if err := s.fetchTimes(entries); err != nil {
		return nil, err
	}
	listing.Entries, err = rowlimit.Convert(entries, func(e ftplist.Entry) schemes.Info {
		info := schemes.Info{URL: t.url.Join(e.Name), Name: e.Name, Size: e.Size, ModTime: e.ModTime, Mode: e.Mode, Approximate: !e.ExactTime || e.RoughSize}
		info.ExactSize = info.Approximate && !e.RoughSize
		info.Zoneless = isZoneless
		if e.Mode.IsDir() {
			info.URL = info.URL.Join("")
		}
		return info
	})
	if err != nil {
		return nil, err
	}
	return listing, nil
}

// listCommand returns the command that [session.readListing] will send first.
func (s *session) listCommand() string {
	switch quirks := &s.account.quirks; {
	case quirks.listsByMLSD():
		return "MLSD"
	case quirks.noHidden.Load():
		return "LIST"
	}
	return "LIST -a"
}

// readListing lists the current folder, by MLSD if the server has it, and otherwise by LIST.
func (s *session) readListing() (*ftplist.Listing, error) {
	quirks := &s.account.quirks
	if quirks.listsByMLSD() {
		if raw, err := s.parseListing("MLSD"); !errors.Is(err, errors.ErrUnsupported) {
			return raw, err
		}
		quirks.noMLSD.Store(true)
	}
	return s.readPlainListing()
}

// markSymlinks marks the entries that LIST shows as symlinks. In MLSD, some servers describe a symlink's target
// instead, and leave out one that has none. So it appends all the symlinks too, for dropUnusable to drop the duplicates.
func (s *session) markSymlinks(entries []ftplist.Entry) ([]ftplist.Entry, error) {
	if !s.account.quirks.listsByMLSD() {
		return entries, nil
	}
	plain, err := s.readPlainListing()
	if isPermanentRefusal(err) {
		return entries, nil // the server offers only MLSD
	}
	if err != nil {
		return nil, err
	}
	symlinks := slices.DeleteFunc(plain.Entries, func(e ftplist.Entry) bool { return e.Mode&fs.ModeSymlink == 0 })
	byName := rowlimit.NewIndex(func(i int) string { return symlinks[i].Name })
	for i := range symlinks {
		symlinks[i].Name = path.Base(symlinks[i].Name)
		byName.Extend()
	}
	for i, e := range entries {
		if byName.Has(e.Name) {
			entries[i].Mode, entries[i].Size = fs.ModeSymlink, -1
		}
	}
	return append(entries, symlinks...), nil
}

// readPlainListing lists the current folder by "LIST -a", which vsftpd needs to show dot files, or else by LIST.
func (s *session) readPlainListing() (*ftplist.Listing, error) {
	quirks := &s.account.quirks
	if quirks.noHidden.Load() {
		return s.parseListing("LIST")
	}
	// A server without options takes -a for a name, and finds nothing.
	raw, err := s.parseListing("LIST -a")
	isEmpty := err == nil && len(raw.Entries) == 0
	failedMidway := s.unusable && s.transferred
	wasRefused := isRefusal(err) && !failedMidway
	if !isEmpty && !wasRefused {
		return raw, err
	}
	if raw, err = s.parseListing("LIST"); err == nil && len(raw.Entries) > 0 {
		quirks.noHidden.Store(true)
	}
	return raw, err
}

// parseListing sends one listing command, and parses its data.
func (s *session) parseListing(command string) (*ftplist.Listing, error) {
	err := s.startReading(func() (*ftp.Response, error) { return s.openListing(command) })
	if err != nil {
		if isRefusal(err) && s.control.last.mentions("no files") { // how some servers say that it is empty
			return &ftplist.Listing{}, nil
		}
		return nil, err
	}
	raw, err := ftplist.Parse(web.NewProgressReader(s.response, s.control.alive), time.Now())
	if errors.Is(err, schemes.ErrTooLarge) {
		s.unusable = true
		return nil, err
	}
	if err := s.finishReading(err); err != nil {
		return nil, fault.Cut(err)
	}
	return raw, nil
}

// stripFolder reduces the entries that a server lists as whole paths to their names, if they are in the listed
// folder. That must be the current folder.
func (s *session) stripFolder(entries []ftplist.Entry, folder string) {
	if !slices.ContainsFunc(entries, func(e ftplist.Entry) bool { return strings.Contains(e.Name, "/") }) {
		return
	}
	current, _ := s.currentFolder() // a lost connection shows at the next command
	spellings := []string{".", path.Clean(folder), path.Clean(current)}
	if !path.IsAbs(folder) {
		spellings = append(spellings, path.Join(s.home, folder)) // differs from current if a symlink led here
	}
	for i, e := range entries {
		if e.Mode.IsDir() {
			e.Name = strings.TrimSuffix(e.Name, "/")
		}
		parent, name := path.Split(e.Name)
		isFolderItself := e.Mode.IsDir() && path.IsAbs(e.Name) && slices.Contains(spellings, e.Name)
		isInFolder := !strings.Contains("/"+parent, "/../") && slices.Contains(spellings, path.Clean(parent))
		switch {
		case isFolderItself:
			entries[i].Name = "."
		case isInFolder && name != "":
			entries[i].Name = name
		}
	}
}

// dropUnusable removes duplicates, "." and "..". It also removes blank and unsafe names, for which it marks the
// listing as incomplete.
func (s *session) dropUnusable(entries []ftplist.Entry, listing *schemes.Listing) []ftplist.Entry {
	kept := entries[:0]
	seen := rowlimit.NewIndex(func(i int) string { return kept[i].Name })
	for _, e := range entries {
		switch {
		case seen.Has(e.Name), e.Name == ".", e.Name == "..":
		case strings.Trim(e.Name, " ") == "":
			listing.Incomplete = &schemes.StatusError{Message: "the listing has an entry with a blank name, which no command can ask for"}
		case strings.Contains(e.Name, "/") || hasControl(e.Name):
			listing.Incomplete = fault.New(fault.ErrBlocked, "the listing has the unsafe name %.120q", s.control.hide(e.Name))
		default:
			kept = append(kept, e)
			seen.Extend()
		}
	}
	clear(entries[len(kept):])
	return kept
}

// fetchTimes replaces LIST's rough times by MDTM's exact ones. It pipelines the commands, and gives up if a whole
// batch gets no time.
func (s *session) fetchTimes(entries []ftplist.Entry) error {
	for len(entries) > 0 && !s.account.quirks.serial.Load() {
		var batch []*ftplist.Entry
		var commands []string
		for size := 0; len(entries) > 0 && size < maxMDTMBatch; entries = entries[1:] {
			e := &entries[0]
			lacksOnlyTime := e.Mode.IsRegular() && !e.ExactTime && !e.RoughSize
			if lacksOnlyTime {
				batch, commands = append(batch, e), append(commands, "MDTM "+argument(e.Name))
				size += len("MDTM \r\n") + len(e.Name)
			}
		}
		s.control.sendAhead(commands...)
		answered := len(batch) == 0
		for _, e := range batch {
			modTime, err := s.modTime(argument(e.Name))
			if err != nil {
				return err
			}
			if !modTime.IsZero() {
				e.ModTime, e.ExactTime, answered = modTime, true, true
			}
		}
		if !answered {
			break
		}
	}
	return nil
}
