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

// timesBatch is how many bytes of MDTM commands go in one write. Their replies
// must fit in the sockets' buffers, or both ends would wait to write.
const timesBatch = 16 << 10

// list reads a folder. It enters the folder and lists it with no argument,
// since servers read an argument as a pattern or as options, and list a
// missing folder as an empty one.
func (s *session) list(t target, markLinks bool) (*schemes.Listing, error) {
	if err := s.enter(t.path); err != nil {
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
	listing := &schemes.Listing{}
	if last := s.control.last; last.mentions("truncated") { // as pure-ftpd does at 10,000
		listing.Incomplete = &schemes.StatusError{Message: "the server cut the listing short: " + s.control.shown().String()}
	} else if last.mentions("failed to open", "can't open", "permission denied") { // vsftpd and pure-ftpd say so in a 226
		return nil, &schemes.StatusError{Code: last.code, Message: s.control.shown().String(), Kind: fs.ErrPermission}
	}
	if raw.Unread > 0 {
		listing.Incomplete = &schemes.StatusError{Message: fmt.Sprintf("%d of the listing's lines could not be read, such as %.120q", raw.Unread, s.control.hide(raw.FirstUnread))}
	}
	if len(raw.Withheld) > 0 {
		message := fmt.Sprintf("this login may not read %d of the folder's entries, such as %.120q", len(raw.Withheld), s.control.hide(raw.Withheld[0]))
		listing.Incomplete = &schemes.StatusError{Message: message, Kind: fs.ErrPermission}
	}
	s.shorten(raw.Entries, t.path)
	entries := s.usable(raw.Entries, listing)
	if markLinks {
		if err := s.markLinks(entries); err != nil {
			return nil, err
		}
	}
	// MLSD's times are in UTC. Those of LIST and MDTM are in the server's zone if it is set up so, as Debian's vsftpd is.
	isZoneless := slices.ContainsFunc(entries, func(e ftplist.Entry) bool { return !e.Mode.IsDir() && !e.ExactTime })
	if err := s.fetchTimes(entries); err != nil {
		return nil, err
	}
	listing.Entries, err = rowlimit.Convert(entries, func(e ftplist.Entry) schemes.Info {
		info := schemes.Info{URL: t.url.Join(e.Name), Name: e.Name, Size: e.Size, ModTime: e.ModTime, Mode: e.Mode, Approximate: !e.ExactTime || e.RoughSize}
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

// readListing tries MLSD, then LIST with the -a that vsftpd needs to show dot
// files, then plain LIST.
func (s *session) readListing() (*ftplist.Listing, error) {
	quirks := &s.account.quirks
	if quirks.mlsd.Load() && !quirks.noMLSD.Load() {
		if raw, err := s.parseListing("MLSD"); !errors.Is(err, errors.ErrUnsupported) {
			return raw, err
		}
		quirks.noMLSD.Store(true)
	}
	return s.readPlainListing()
}

// markLinks corrects MLSD by LIST, since some servers describe what a link leads to.
func (s *session) markLinks(entries []ftplist.Entry) error {
	quirks := &s.account.quirks
	if !quirks.mlsd.Load() || quirks.noMLSD.Load() || len(entries) == 0 {
		return nil
	}
	plain, err := s.readPlainListing()
	if isFirmRefusal(err) {
		return nil // MLSD is all that the server tells
	}
	if err != nil {
		return err
	}
	links := slices.DeleteFunc(plain.Entries, func(e ftplist.Entry) bool { return e.Mode&fs.ModeSymlink == 0 })
	byName := rowlimit.NewIndex(func(i int) string { return path.Base(links[i].Name) })
	for range links {
		byName.Extend()
	}
	for i, e := range entries {
		if byName.Has(e.Name) {
			entries[i].Mode, entries[i].Size = fs.ModeSymlink, -1
		}
	}
	return nil
}

func (s *session) readPlainListing() (*ftplist.Listing, error) {
	quirks := &s.account.quirks
	if quirks.noHidden.Load() {
		return s.parseListing("LIST")
	}
	// A server without options takes -a for a name, and finds nothing.
	raw, err := s.parseListing("LIST -a")
	if err == nil && len(raw.Entries) > 0 || err != nil && (!isRefusal(err) || s.spent && s.transferred) {
		return raw, err
	}
	if raw, err = s.parseListing("LIST"); err == nil && len(raw.Entries) > 0 {
		quirks.noHidden.Store(true)
	}
	return raw, err
}

func (s *session) parseListing(command string) (*ftplist.Listing, error) {
	err := s.startReading(func() (*ftp.Response, error) { return s.openListing(command) })
	if err != nil {
		if isRefusal(err) && s.control.last.mentions("no files") { // how some servers say that it is empty
			return &ftplist.Listing{}, nil
		}
		return nil, err
	}
	raw, err := ftplist.Parse(web.Lively(s.response, s.control.alive), time.Now())
	if errors.Is(err, schemes.ErrTooLarge) {
		s.spent = true
		return nil, err
	}
	if err := s.finishReading(err); err != nil {
		return nil, fault.Cut(err)
	}
	return raw, nil
}

// shorten turns whole paths into names, where they lead into the folder that
// was listed, which is the current one.
func (s *session) shorten(entries []ftplist.Entry, folder string) {
	if !slices.ContainsFunc(entries, func(e ftplist.Entry) bool { return strings.Contains(e.Name, "/") }) {
		return
	}
	current, _ := s.currentFolder() // a lost connection shows at the next command
	spellings := []string{".", path.Clean(folder), path.Clean(current)}
	if !path.IsAbs(folder) {
		spellings = append(spellings, path.Join(s.home, folder)) // not the current one, if a link led here
	}
	for i, e := range entries {
		if e.Mode.IsDir() {
			e.Name = strings.TrimSuffix(e.Name, "/")
		}
		parent, name := path.Split(e.Name)
		switch {
		case e.Mode.IsDir() && path.IsAbs(e.Name) && slices.Contains(spellings, e.Name):
			entries[i].Name = "."
		case name != "" && !strings.Contains("/"+parent, "/../") && slices.Contains(spellings, path.Clean(parent)):
			entries[i].Name = name
		}
	}
}

// usable leaves out repeats, and reports the names that no command could ask for.
func (s *session) usable(entries []ftplist.Entry, listing *schemes.Listing) []ftplist.Entry {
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

// fetchTimes replaces LIST's rough times by MDTM's, many to a round trip.
func (s *session) fetchTimes(entries []ftplist.Entry) error {
	for len(entries) > 0 && !s.account.quirks.serial.Load() {
		var batch []*ftplist.Entry
		var commands []string
		for size := 0; len(entries) > 0 && size < timesBatch; entries = entries[1:] {
			if e := &entries[0]; e.Mode.IsRegular() && !e.ExactTime && !e.RoughSize {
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
