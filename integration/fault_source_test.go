package integration

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/fstest"
	"time"

	"github.com/fetch/fetch/internal/testkit/testfile"
)

const (
	// changesPerCall leaves a call a fair chance to succeed.
	changesPerCall = 3
	// longestStall is longer than the short timeout. A stall then ends in a cut.
	longestStall = 2 * shortTimeout
	// headStart is how long a slow start lasts.
	headStart = shortTimeout / 2
)

// commonDraws are the chances that each request has, whatever the fault plan.
var commonDraws = []fault{cut, stall, refusal, ignoredRange, shiftedRange, silence, change, noFault, noFault, noFault, noFault, noFault}

// faultPlan is how a file's server behaves during one call.
type faultPlan struct {
	// faultsOff turns the faults off.
	faultsOff bool
	// draws are added to the common ones.
	draws []fault
	// wrongSize is how the size is misreported, in every reply that has one.
	wrongSize fault
	// slowStart delays the file's first bytes. On loopback, the first connection
	// would otherwise have read everything before another was open.
	slowStart bool
}

// versionInfo is what a server shows of one version.
type versionInfo struct {
	// stamp gives the time and the ETag, and location the path that a redirect leads to.
	stamp, location int
	// inode is shared by the versions that an open file passes through.
	inode int
}

func (e versionInfo) modTime() time.Time {
	return testfile.Old.Add(time.Duration(e.stamp) * time.Minute)
}

// unreliable is one file on a server that misbehaves at random. Its versions
// have one size, and differ in every part, so that no splice can hide.
type unreliable struct {
	// The content starts at base in allContent, so that files differ too.
	size, base         int
	tagged, redirected bool
	seen               *eventCounter

	mu     sync.Mutex
	random *rand.Rand
	faultPlan
	// history has one entry for each version after the first.
	history []versionInfo
	// callBegan is the version that the present call found.
	callBegan int
	// torn says that the file was rewritten in place during the present call.
	torn bool
	// onRead, if set, is called with the offset at which each read will end.
	onRead func(end int)
}

// allContent is made late, since each process of the command would otherwise pay for it.
var allContent = sync.OnceValue(func() []byte { return testfile.Random(3, sizeOfTwoParts+1<<20) })

func (u *unreliable) content(version int) []byte { return allContent()[u.base+version:][:u.size] }

// versionInfo needs the lock, as do advance and latest.
func (u *unreliable) versionInfo(version int) versionInfo {
	if version == 0 {
		return versionInfo{}
	}
	return u.history[version-1]
}

// advance makes a new version, unless the call has had its share.
func (u *unreliable) advance(how fault) {
	version := len(u.history)
	if u.faultsOff || version-u.callBegan >= changesPerCall {
		return
	}
	next := u.versionInfo(version)
	switch how {
	case change:
		next.stamp++
		next.inode++
	case repointing:
		next.location++
		next.inode++
	case rewrite:
		next.stamp++
		u.torn = true
	}
	u.history = append(u.history, next)
	u.seen.note(how)
}

// latest returns the last version that matches.
func (u *unreliable) latest(matches func(versionInfo) bool) int {
	version := len(u.history)
	for version > 0 && !matches(u.versionInfo(version)) {
		version--
	}
	return version
}

// beginCall sets the fault plan, after a change that the call will find done.
func (u *unreliable) beginCall(w faultPlan, before fault) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.callBegan = len(u.history)
	if before != noFault {
		u.advance(before)
	}
	u.faultPlan, u.callBegan, u.torn = w, len(u.history), false
}

func (u *unreliable) present() versionInfo {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.versionInfo(len(u.history))
}

func (u *unreliable) isTorn() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.torn
}

func (u *unreliable) watchReads(onRead func(end int)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.onRead = onRead
}

// isOneVersion reports whether got is a version that was current at some time
// since the call began or, if prefix is set, the start of one.
func (u *unreliable) isOneVersion(got []byte, prefix bool) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	for version := u.callBegan; version <= len(u.history); version++ {
		want := u.content(version)
		if bytes.Equal(got, want) || prefix && bytes.HasPrefix(want, got) {
			return true
		}
	}
	return false
}

// reportedSize returns the size that the server reports, or -1 for none.
func (u *unreliable) reportedSize() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.wrongSize == noFault {
		return u.size
	}
	u.seen.note(u.wrongSize)
	return map[fault]int{sizeTooSmall: u.size - u.size/8, sizeTooLarge: u.size + u.size/8, sizeZero: 0, sizeAbsent: -1}[u.wrongSize]
}

// draw opens the file for the next request, and picks that request's fault.
func (u *unreliable) draw() *openFile {
	u.mu.Lock()
	defer u.mu.Unlock()
	draws := slices.Concat(commonDraws, u.draws)
	o := &openFile{file: u, fault: draws[u.random.IntN(len(draws))], at: u.random.IntN(u.size)}
	if u.faultsOff {
		o.fault = noFault
	}
	if o.fault == change || o.fault == repointing {
		u.advance(o.fault)
	}
	o.versionInfo = u.versionInfo(len(u.history))
	return o
}

// openFile is the file as one request has it open. It sees a rewrite in place,
// and no other change.
type openFile struct {
	versionInfo
	file *unreliable
	// The fault happens at the offset at.
	fault fault
	at    int

	rewriting sync.Once
}

func (o *openFile) recordFault() { o.file.seen.note(o.fault) }

func (o *openFile) breaksOff() bool { return o.fault == cut || o.fault == stall || o.fault == silence }

// moveTo opens the file that an earlier redirect led to.
func (o *openFile) moveTo(location int) {
	u := o.file
	u.mu.Lock()
	defer u.mu.Unlock()
	o.versionInfo = u.versionInfo(u.latest(func(e versionInfo) bool { return e.location == location }))
}

func (o *openFile) reader() *io.SectionReader { return io.NewSectionReader(o, 0, int64(o.file.size)) }

func (o *openFile) ReadAt(p []byte, offset int64) (n int, err error) {
	start := int(offset)
	if o.fault == rewrite && start+len(p) > o.at {
		n = o.read(p[:max(o.at-start, 0)], start)
		o.rewriting.Do(o.rewrite)
	}
	n += o.read(p[n:], start+n)
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (o *openFile) read(p []byte, offset int) int {
	u := o.file
	u.mu.Lock()
	version := u.latest(func(e versionInfo) bool { return e.inode == o.inode })
	onRead, slow := u.onRead, u.slowStart && offset == 0
	u.mu.Unlock()
	if slow {
		time.Sleep(headStart)
	}
	if onRead != nil {
		onRead(offset + len(p))
	}
	return copy(p, u.content(version)[min(offset, u.size):])
}

func (o *openFile) rewrite() {
	u := o.file
	u.mu.Lock()
	defer u.mu.Unlock()
	// The request may have outlived its call, or its file.
	if slices.Contains(u.draws, rewrite) && u.versionInfo(len(u.history)).inode == o.inode {
		u.advance(rewrite)
	}
}

// describe returns the file as its server would list it now.
func (u *unreliable) describe(name string) fs.FileInfo {
	// The name is in the map, so there is no error.
	info, _ := fstest.MapFS{name: {Mode: 0o644, ModTime: u.present().modTime()}}.Stat(name)
	return resizedInfo{info, int64(u.reportedSize())}
}

type resizedInfo struct {
	fs.FileInfo
	size int64
}

func (i resizedInfo) Size() int64 { return i.size }
