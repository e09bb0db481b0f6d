package integration

import (
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/fetch/fetch/internal/testkit/ftptest"
)

const ftpTime = "20060102150405"

func (s *unreliableSite) serveFTP() script {
	serveFiles := serveFTPFiles(s.find)
	return func(session *ftptest.Session, verb, argument string) bool {
		if verb == "LIST" || verb == "MLSD" {
			return s.sendListing(session, verb)
		}
		return serveFiles(session, verb, argument)
	}
}

// serveFTP serves the file under every name.
func (u *unreliable) serveFTP() script {
	return serveFTPFiles(func(string) *unreliable { return u })
}

// serveFTPFiles opens a file at SIZE: FTP names no version with a transfer.
func serveFTPFiles(find func(name string) *unreliable) script {
	var openings, previousVerbs sync.Map
	return func(s *ftptest.Session, verb, argument string) bool {
		file := find(argument)
		previous, _ := previousVerbs.Swap(s, verb)
		if verb == "MDTM" && previous != "SIZE" && file != nil {
			return s.Reply("213 %s", file.present().modTime().Format(ftpTime))
		}
		if verb == "SIZE" && file != nil {
			openings.Store(s, file.draw())
			return s.Reply("213 %d", file.reportedSize())
		}
		stored, _ := openings.Load(s)
		o, _ := stored.(*openFile)
		switch {
		case o == nil:
			return false
		case verb == "REST" && o.fault == ignoredRange:
			o.recordFault()
			return s.Reply("554 No.")
		case file == nil:
			return false
		case verb == "MDTM":
			return s.Reply("213 %s", o.modTime().Format(ftpTime))
		case verb != "RETR":
			return false
		case o.fault == refusal:
			o.recordFault()
			return s.Reply("450 Busy.")
		}
		return o.retrieve(s)
	}
}

func (o *openFile) retrieve(s *ftptest.Session) bool {
	start, end := int(s.Offset), o.file.size
	if o.breaksOff() && start+o.at < end {
		o.recordFault()
		end = start + o.at
		// A cut at just the size that was announced is, to any client, a shorter file.
		if end == o.file.reportedSize() {
			end++
		}
	}
	err := s.Transfer(func(data io.ReadWriter) error {
		_, err := io.Copy(data, io.NewSectionReader(o, int64(start), int64(max(end-start, 0))))
		o.stallUntil(s.Gone.Done())
		return err
	})
	return o.conclude(s, err)
}

// conclude ends a transfer. Half of the cuts are reported as a success.
func (o *openFile) conclude(s *ftptest.Session, err error) bool {
	switch {
	case o.fault == silence:
		s.Hangup()
		return true
	case err != nil, o.fault == cut && o.at%2 == 0:
		return s.Reply("426 Aborted.")
	}
	return s.Reply("226 Done.")
}

// sendListing reports a cut as a failure, as nothing else could show that a listing is short.
func (s *unreliableSite) sendListing(session *ftptest.Session, verb string) bool {
	o := s.listings.draw()
	infos, err := s.list(session.Path("."))
	if err != nil || o.fault == refusal {
		s.noteBrokenListing()
		return session.Reply("450 Busy.")
	}
	var listing []byte
	for _, info := range infos {
		listing = append(listing, ftpListingLine(verb, info)...)
	}
	if o.breaksOff() {
		s.noteBrokenListing()
		listing, err = listing[:o.at%len(listing)], io.ErrUnexpectedEOF
	}
	session.Send(listing)
	return o.conclude(session, err)
}

func ftpListingLine(verb string, info fs.FileInfo) string {
	kind, modTime := "file", info.ModTime().UTC()
	if info.IsDir() {
		kind = "dir"
	}
	if verb == "MLSD" {
		return fmt.Sprintf("type=%s;size=%d;modify=%s; %s\r\n", kind, info.Size(), modTime.Format(ftpTime), info.Name())
	}
	return fmt.Sprintf("%v 1 ftp ftp %d %s %s\r\n", info.Mode(), info.Size(), modTime.Format("Jan 02  2006"), info.Name())
}
