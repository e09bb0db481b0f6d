package integration

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// uploads are the calls that replace one file on a server. They have the long timeout and are
// never cancelled, since a rename whose answer is lost may still have been done.
type uploads struct {
	*trial
	site   *unreliableSite
	url    string
	target *guardedFile
	// receiver draws the faults of the target's server.
	receiver *unreliable
}

func tryUploads(tr *trial) {
	scheme, sizes := pick(tr, "http", "ftp", "sftp", "file", "s3"), sourceSizes
	if scheme == "s3" && tr.oneIn(2) {
		sizes = []int{sizeOfTwoParts}
	}
	site := tr.startSite([]string{sourceName}, sizes...)
	dir := testfile.Tree{"f": "old"}.Write(tr, tr.TempDir())
	target := &guardedFile{path: filepath.Join(dir, "f"), source: site.files[0], old: []byte("old")}
	u := &uploads{trial: tr, site: site, target: target, receiver: tr.newFile(target.source.size, 0)}
	u.receiver.seen = nil // its changes are no file's
	u.startReceiver(scheme, dir)

	for range faultyCalls {
		if tr.oneIn(2) {
			tr.beginCall(site, longTimeout)
			tr.noteOutcome("Copy", u.send(u.copyURL))
		} else {
			u.beginUploadOfAFile()
			tr.noteOutcome("Upload", u.send(u.uploadFile))
		}
	}

	tr.beginLastCall(site)
	u.receiver.beginCall(faultPlan{faultsOff: true}, noFault)
	must(tr, u.send(u.uploadFile))
}

func (u *uploads) beginUploadOfAFile() {
	u.timeout = longTimeout
	rewrites := slices.Repeat([]fault{rewrite}, len(commonDraws)/2)
	u.target.source.beginCall(faultPlan{draws: rewrites}, change)
}

func (u *uploads) send(way func(*fetch.Client) (fetch.Result, error)) error {
	client := u.newClient(u.site.sshDir)
	defer client.Close()
	result, err := way(client)
	how := outcomeOf(err)
	// A web server decides for itself when to replace the file.
	if err != nil && strings.HasPrefix(u.url, "http") {
		how = outcomeUnknown
	}
	if strings.HasPrefix(u.url, "s3") {
		u.collectObject()
	}
	u.target.checkAndAdvance(u.trial, how, fmt.Sprintf("the upload gave %+v", result))
	return err
}

func (u *uploads) copyURL(client *fetch.Client) (fetch.Result, error) {
	return client.Copy(u.Context(), u.site.url+sourceName, u.url)
}

func (u *uploads) uploadFile(client *fetch.Client) (fetch.Result, error) {
	source := u.target.source
	result, err := client.Upload(u.Context(), u.url, localFile{source.draw().reader(), source})
	if source.isTorn() {
		u.seen.note(tornUpload)
	}
	return result, err
}

// localFile is an open file that may be rewritten in the middle of a read.
type localFile struct {
	io.ReadSeeker
	source *unreliable
}

func (f localFile) Stat() (fs.FileInfo, error) { return f.source.describe(sourceName), nil }

func (localFile) Close() error { return nil }

func (u *uploads) startReceiver(scheme, dir string) {
	// A URL's path starts with a slash, also where a drive comes first.
	path := "/" + strings.TrimPrefix(filepath.ToSlash(u.target.path), "/")
	switch scheme {
	case "http":
		u.url = webtest.Start(u, u.receiveHTTP).URL + "/f"
	case "ftp":
		u.url = startFTP(u, nil, ftptest.Config{Root: dir, Script: u.receiveFTP}).URL + "f"
	case "sftp":
		server := sftptest.Gateway{Request: u.receiveSFTP()}.Start(u, dir)
		u.url = sftpURL(server, "/~/f")
		known := testfile.Read(u, u.site.sshDir)["known_hosts"] + testfile.Read(u, server.Dir)["known_hosts"]
		testfile.Tree{"known_hosts": known}.Write(u, u.site.sshDir)
	case "file":
		u.url = "file://" + path
	case "s3":
		u.url = u.receiveIn(u.startBucket())
	}
}

func (u *uploads) receiveHTTP(w http.ResponseWriter, r *http.Request) {
	o := u.receiver.draw()
	if !o.breaksOff() && o.fault != refusal {
		webtest.Folder(filepath.Dir(u.target.path))(w, r)
		return
	}
	u.seen.note(brokenUpload)
	_, _ = io.CopyN(io.Discard, r.Body, int64(o.at))
	if o.breaksOff() {
		o.breakOff(w, r)
	}
	w.WriteHeader(http.StatusServiceUnavailable)
}

func (u *uploads) receiveFTP(s *ftptest.Session, verb, argument string) bool {
	if verb != "STOR" && verb != "RNFR" {
		return false
	}
	o := u.receiver.draw()
	if o.fault == refusal {
		u.seen.note(brokenUpload)
		return s.Reply("450 Busy.")
	}
	if verb != "STOR" || !o.breaksOff() {
		return false
	}
	u.seen.note(brokenUpload)
	err := s.Transfer(func(data io.ReadWriter) error {
		sent, _ := io.ReadAll(data) // whatever came, only its start is kept
		return os.WriteFile(s.Path(argument), sent[:min(o.at, len(sent))], 0o644)
	})
	return o.conclude(s, err)
}

// receiveSFTP fails at most one write to each file that is opened.
func (u *uploads) receiveSFTP() func(kind byte) int {
	const writeSize, failure = 32 << 10, 4
	var mu sync.Mutex
	var o *openFile
	var writes int
	return func(kind byte) int {
		mu.Lock()
		defer mu.Unlock()
		if kind == sftptest.Open {
			o, writes = u.receiver.draw(), 0
		}
		if kind != sftptest.Write {
			return sftptest.Pass
		}
		writes++
		if writes != o.at/writeSize+1 || !o.breaksOff() && o.fault != refusal {
			return sftptest.Pass
		}
		u.seen.note(brokenUpload)
		if o.breaksOff() {
			return sftptest.Hangup
		}
		return failure
	}
}
