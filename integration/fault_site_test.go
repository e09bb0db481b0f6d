package integration

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

const (
	// A single reply of up to smallReply bytes need not be revalidated, if its file is old.
	smallReply = 256 << 10
	// The content of files starts this far apart, which is more than a trial has versions.
	fileSpacing = 1000
)

// unreliableSite is a folder of unreliable files on a server.
type unreliableSite struct {
	// url is the folder's, and ends in a slash.
	url, sshDir string
	// names are the files' paths, which differ in their last element.
	names []string
	files []*unreliable
	// skeleton is a real folder with the same names, whose files are empty.
	skeleton string
	// listings draws the faults of listings.
	listings *unreliable
}

func (tr *trial) newFile(size, base int) *unreliable {
	return &unreliable{random: rand.New(rand.NewPCG(tr.random.Uint64(), 2)), size: size, base: base, seen: tr.seen}
}

func (tr *trial) startSite(names []string, sizes ...int) *unreliableSite {
	s := &unreliableSite{names: names, sshDir: tr.TempDir(), listings: tr.newFile(100, 0)}
	s.listings.seen = nil // its changes are no file's
	empty := testfile.Tree{}
	for i, name := range names {
		file := tr.newFile(pick(tr, sizes...), i*fileSpacing)
		file.tagged = tr.oneIn(2) || tr.scheme == "s3"
		file.redirected = tr.isWeb() && tr.oneIn(2)
		s.files = append(s.files, file)
		empty[name] = ""
	}
	s.skeleton = empty.Write(tr, tr.TempDir())
	switch tr.scheme {
	case "http":
		s.url = webtest.Start(tr, s.serveHTTP).URL + "/"
	case "https":
		s.url = webtest.StartTLS(tr, s.serveHTTP).URL + "/"
	case "ftp":
		s.url = startFTP(tr, nil, ftptest.Config{Root: s.skeleton, MLSD: tr.oneIn(2), Script: s.serveFTP()}).URL
	case "sftp":
		server := sftptest.Virtual(s.serveSFTP).Start(tr)
		s.url, s.sshDir = sftpURL(server, "/"), server.Dir
	case "s3":
		s.url = s.serveFrom(tr.startBucket())
	}
	return s
}

func sftpURL(server *sftptest.Server, path string) string {
	return "sftp://ann:secret@" + server.Addr + path
}

func (tr *trial) isWeb() bool { return tr.scheme == "http" || tr.scheme == "https" }

// find goes by a path's last element. It returns nil for a folder.
func (s *unreliableSite) find(name string) *unreliable {
	i := slices.IndexFunc(s.names, func(own string) bool { return path.Base(own) == path.Base(name) })
	if i < 0 {
		return nil
	}
	return s.files[i]
}

// list describes what a folder of the skeleton holds.
func (s *unreliableSite) list(dir string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var infos []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			info = s.find(info.Name()).describe(info.Name())
		}
		infos = append(infos, info)
	}
	return infos, nil
}

func (s *unreliableSite) noteBrokenListing() { s.files[0].seen.note(brokenListing) }

// beginCall draws the fault plan of the next call, and perhaps changes files before it.
func (tr *trial) beginCall(s *unreliableSite, timeout time.Duration) {
	tr.timeout = timeout
	// Each file adds to the chance that a call fails, so a tree has fewer faults for each.
	quiet := pick(tr, 0, 0, 24) + 12*(len(s.files)-1)
	wrongSize := tr.drawWrongSize()
	// A restart uses one connection, so other faults would hide what this does to many.
	if wrongSize == sizeTooSmall {
		quiet += pick(tr, 0, 100, 100)
	}
	quietDraws := slices.Repeat([]fault{noFault}, quiet)
	s.listings.beginCall(faultPlan{draws: slices.Concat(quietDraws[len(quietDraws)/2:], []fault{pageInstead, noContent})}, noFault)
	for _, file := range s.files {
		draws := slices.Concat(quietDraws, tr.extraDraws(file))
		slowStart := wrongSize == sizeTooSmall || tr.oneIn(2)
		file.beginCall(faultPlan{draws: draws, wrongSize: wrongSize, slowStart: slowStart}, tr.drawChange(file))
	}
}

func (tr *trial) anyTimeout() time.Duration { return pick(tr, shortTimeout, longTimeout) }

// beginLastCall stops the faults. An SFTP server may go on withholding sizes,
// since some always do, and their files must arrive all the same.
func (tr *trial) beginLastCall(s *unreliableSite) {
	tr.timeout = longTimeout
	last := faultPlan{faultsOff: true}
	if tr.scheme == "sftp" {
		last.wrongSize = pick(tr, noFault, sizeZero, sizeAbsent)
	}
	s.listings.beginCall(last, noFault)
	for _, file := range s.files {
		file.beginCall(last, tr.drawChange(file))
	}
}

func (tr *trial) extraDraws(file *unreliable) (draws []fault) {
	if tr.isWeb() || tr.scheme == "s3" {
		draws = append(draws, pick(tr, pageInstead, noContent, noFault))
	}
	if file.redirected {
		draws = append(draws, repointing)
	}
	if tr.scheme == "s3" { // it replaces an object in one step
		return draws
	}
	// A revalidation that timed out would prove nothing. SFTP always revalidates.
	if tr.timeout == longTimeout && (file.size > smallReply || tr.scheme == "sftp") {
		draws = append(draws, rewrite, rewrite, rewrite, rewrite)
	}
	return draws
}

func (tr *trial) drawChange(file *unreliable) fault {
	if file.redirected {
		return pick(tr, noFault, change, repointing)
	}
	return pick(tr, noFault, change)
}

func (tr *trial) drawWrongSize() fault {
	switch {
	case tr.scheme == "ftp" && tr.oneIn(2):
		return pick(tr, sizeTooSmall, sizeTooSmall, sizeTooSmall, sizeTooLarge)
	case tr.scheme == "sftp" && tr.oneIn(3):
		return pick(tr, sizeTooSmall, sizeZero, sizeAbsent)
	}
	return noFault
}
