// Package syncstate remembers, for one target of a sync, which version of a source
// had the same bytes as which version of its copy, so that a later run need not read them.
//
// The file may be deleted, cut short or damaged at any time. An entry holds only
// hashes, so a damaged one matches nothing, and none reveals a name or a URL.
package syncstate

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/base/wholefile"
	"github.com/fetch/fetch/internal/disk"
)

const (
	// namePrefix includes the format's number, so another format has other files.
	namePrefix = "sync1-"
	nameDigits = 32
	rowSize    = 32
	// flushSize is how many bytes of new rows wait in memory, and are lost if the process is killed.
	flushSize = 4 << 10
	// maxRows is the size above which a run that covers only a part of the target drops the other parts' rows too.
	maxRows = 4 << 20
	// maxIdle is how long the state of a target is kept without being used.
	maxIdle = 90 * 24 * time.Hour
)

// Entry has the hashes of two versions with the same bytes. The zero value says that the two files may differ.
type Entry struct {
	Source uint64
	// TargetTag is 0 if the copy had no tag, and TargetTime if it had no time.
	TargetTag, TargetTime uint64
}

// Hash hashes the fields, with a space between each two. It returns the same number on every system.
func Hash(fields ...string) uint64 {
	text := make([]byte, 0, 512) // the capacity keeps most on the stack
	for i, field := range fields {
		if i > 0 {
			text = append(text, ' ')
		}
		text = append(text, field...)
	}
	sum := sha256.Sum256(text)
	return binary.LittleEndian.Uint64(sum[:])
}

type row struct {
	path uint64
	Entry
}

// State is safe for concurrent use. Rows are only appended, and the last for
// a path counts, so processes that share the file need no lock.
type State struct {
	// path is empty if there is nowhere to keep the state.
	path     string
	readOnly bool
	// rows are those that were read, sorted, with one for each path. superseded counts the rest.
	rows       []row
	superseded int

	// mu guards the rest.
	mu      sync.Mutex
	used    []bool
	pending []byte
	file    *os.File
	// endsMidRow says that the file ends in part of a row.
	endsMidRow bool
	err        error
}

// Open reads the state of the target that key names. With no dir, nothing is remembered.
func Open(dir, key string, readOnly bool) *State {
	s := &State{readOnly: readOnly || dir == ""}
	if dir == "" {
		return s
	}
	sum := sha256.Sum256([]byte(key))
	s.path = filepath.Join(dir, namePrefix+hex.EncodeToString(sum[:])[:nameDigits]+tempname.RecordSuffix)
	content, _ := robustio.ReadFile(s.path) // without it, files are compared
	s.endsMidRow = len(content)%rowSize != 0
	s.rows = decode(content)
	s.superseded, s.used = len(content)/rowSize-len(s.rows), make([]bool, len(s.rows))
	return s
}

// IsOwn reports that name is that of a state's file.
func IsOwn(name string) bool {
	hasLength := len(name) == len(namePrefix)+nameDigits+len(tempname.RecordSuffix)
	return hasLength && strings.HasPrefix(name, namePrefix) && strings.HasSuffix(name, tempname.RecordSuffix)
}

// decode returns the last row for each path, in order.
func decode(content []byte) []row {
	rows := make([]row, len(content)/rowSize)
	for i := range rows {
		field := func(n int) uint64 { return binary.LittleEndian.Uint64(content[i*rowSize+8*n:]) }
		rows[len(rows)-1-i] = row{field(0), Entry{field(1), field(2), field(3)}}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.path, b.path) })
	return slices.CompactFunc(rows, func(a, b row) bool { return a.path == b.path })
}

func (r row) appendTo(content []byte) []byte {
	for _, field := range []uint64{r.path, r.Source, r.TargetTag, r.TargetTime} {
		content = binary.LittleEndian.AppendUint64(content, field)
	}
	return content
}

func (s *State) find(path uint64) (at int, found bool) {
	return slices.BinarySearchFunc(s.rows, path, func(r row, path uint64) int { return cmp.Compare(r.path, path) })
}

// Get returns what earlier runs noted of the file at path.
func (s *State) Get(path string) (Entry, bool) {
	at, found := s.find(Hash(path))
	if !found {
		return Entry{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used[at] = true
	return s.rows[at].Entry, true
}

// Put records an entry for later runs. A zero one is written at once, since it must survive a kill.
func (s *State) Put(path string, e Entry) {
	if s.readOnly {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = row{Hash(path), e}.appendTo(s.pending)
	if e == (Entry{}) || len(s.pending) >= flushSize {
		s.flush()
	}
}

func (s *State) flush() {
	if s.file == nil && s.err == nil {
		s.file, s.err = s.create()
	}
	if s.err == nil {
		_, s.err = s.file.Write(s.pending)
	}
	if s.err != nil {
		s.file.Close()        // Windows removes no open file
		_ = os.Remove(s.path) // its rows may be out of date now
	}
	s.pending = s.pending[:0]
}

func (s *State) create() (*os.File, error) {
	dir := filepath.Dir(s.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if len(s.rows) == 0 {
		removeIdle(dir)
	}
	if s.endsMidRow {
		if err := os.Truncate(s.path, int64(len(s.rows)+s.superseded)*rowSize); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// removeIdle removes the states of the targets that are no longer synced.
func removeIdle(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if isIdle := err == nil && IsOwn(entry.Name()) && time.Since(info.ModTime()) > maxIdle; isIdle {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Close writes what is left, and returns the first failure to write. coveredAll says
// that the run has asked about every file of the target that still matters.
func (s *State) Close(coveredAll bool) error {
	if s.readOnly {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) > 0 {
		s.flush()
	}
	if s.file != nil {
		s.file.Close()
	}
	if s.err != nil {
		return s.err
	}
	_ = disk.SetModTime(s.path, time.Now()) // so that it does not count as idle
	return s.compact(coveredAll || len(s.rows) > maxRows)
}

// compact rewrites the file once most of its rows are of no use.
func (s *State) compact(dropsUnused bool) error {
	useless := s.superseded
	for _, isUsed := range s.used {
		if dropsUnused && !isUsed {
			useless++
		}
	}
	if 2*useless <= len(s.rows)+s.superseded+flushSize/rowSize {
		return nil
	}
	content, err := robustio.ReadFile(s.path) // with what this run and others have added
	if err != nil {
		return err
	}
	var kept []byte
	for _, r := range decode(content) {
		at, wasRead := s.find(r.path)
		isUnused := wasRead && !s.used[at] && s.rows[at] == r
		if !dropsUnused || !isUnused {
			kept = r.appendTo(kept)
		}
	}
	return wholefile.WritePrivate(s.path, kept)
}
