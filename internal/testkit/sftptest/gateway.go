package sftptest

import (
	"encoding/binary"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch/internal/testkit/memnet"
)

// The types of the requests that tests tamper with.
const (
	Open     = 3
	Close    = 4
	Read     = 5
	Write    = 6
	Lstat    = 7
	Fstat    = 8
	Setstat  = 9
	Fsetstat = 10
	Opendir  = 11
	Readdir  = 12
	Remove   = 13
	Rmdir    = 15
	Stat     = 17
	Rename   = 18
	// Extended includes posix-rename.
	Extended = 200
)

// What a [Gateway] can do with a request, besides refusing it with a status code.
const (
	Pass = -1
	// Swallow reports success, and does nothing.
	Swallow     = 0
	Hangup      = -2
	Missing     = 2
	Denied      = 3
	Failure     = 4
	Unsupported = 8
	// Empty answers a read with no bytes.
	Empty = -3
)

const (
	initRequest  = 1
	versionReply = 2
	statusReply  = 101
	handleReply  = 102
	dataReply    = 103
	nameReply    = 104
	attrsReply   = 105

	// A packet has a length, a type and an id. The rest starts here.
	typeAt, bodyAt = 4, 9

	hasSize, hasOwner = 1, 2
	regularFile       = 0o100000
	typeBits          = 0o170000

	endOfFile   = 1
	emptyHandle = "empty"
)

// Gateway gives a server the quirks of those that offer SFTP in front of other storage, such as S3.
type Gateway struct {
	// Request sees the type of each request, and says what to do with it.
	Request func(kind byte) int
	// Inspect is Request for a test that needs to see more.
	Inspect func(Packet) int
	// Configure may change the ways to log in, the algorithms and the host keys.
	Configure func(*ssh.ServerConfig)
	// KeepAlive, if not 0, is how often the server asks whether the client is there.
	KeepAlive time.Duration
	// Size returns the size to report for a file, or -1 for none.
	Size func(size int64) int64
	// MaxRead, if not 0, caps each read.
	MaxRead uint32
	// Untyped leaves the type out of modes, and Plain offers no extensions.
	Untyped, Plain bool
	// ListsFiles lists as an empty folder whatever cannot be listed.
	ListsFiles bool
	// MaxHandles, if not 0, is how many files and folders a connection may have open. One more gets the answer TooMany.
	MaxHandles, TooMany int
	// Network, if not nil, is used instead of loopback.
	Network *memnet.Network
}

// filter stands between a channel and the server proper, a packet at a time.
type filter struct {
	Gateway
	io.ReadWriteCloser
	unread, unsent []byte
	// writing keeps each packet whole, since Read sends refusals while the server replies.
	writing sync.Mutex
	// listings holds the ids of the requests to open a folder.
	listings sync.Map
	// openings holds the ids of the requests for a handle that are unanswered. handles counts those, and the open handles.
	openings sync.Map
	handles  atomic.Int32
}

func (f *filter) Read(p []byte) (int, error) {
	for len(f.unread) == 0 {
		packet := make([]byte, typeAt)
		if _, err := io.ReadFull(f.ReadWriteCloser, packet); err != nil {
			return 0, err
		}
		packet = append(packet, make([]byte, binary.BigEndian.Uint32(packet))...)
		if _, err := io.ReadFull(f.ReadWriteCloser, packet[typeAt:]); err != nil {
			return 0, err
		}
		if err := f.admit(packet); err != nil {
			return 0, err
		}
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *filter) admit(packet []byte) error {
	action := Pass
	if f.Request != nil {
		action = f.Request(packet[typeAt])
	}
	if f.Inspect != nil && packet[typeAt] != initRequest {
		action = f.Inspect(parse(packet))
	}
	if action == Pass && f.MaxHandles > 0 {
		action = f.countHandles(packet)
	}
	if f.ListsFiles && packet[typeAt] == Opendir {
		f.listings.Store(idOf(packet), true)
	}
	if packet[typeAt] == Readdir && parse(packet).Name == emptyHandle {
		action = endOfFile
	}
	if action == Empty {
		packet[typeAt] = dataReply
		return f.send(append(packet[:bodyAt], 0, 0, 0, 0))
	}
	if action == Hangup {
		return io.EOF
	}
	if action != Pass {
		status := binary.BigEndian.AppendUint32(packet[:bodyAt], uint32(action))
		status[typeAt] = statusReply
		return f.send(append(status, make([]byte, 8)...))
	}
	if packet[typeAt] == Read && f.MaxRead > 0 {
		length := packet[len(packet)-4:]
		binary.BigEndian.PutUint32(length, min(f.MaxRead, binary.BigEndian.Uint32(length)))
	}
	f.unread = packet
	return nil
}

func (f *filter) countHandles(packet []byte) (action int) {
	switch packet[typeAt] {
	case Close:
		f.handles.Add(-1)
	case Open, Opendir:
		if int(f.handles.Load()) >= f.MaxHandles {
			return f.TooMany
		}
		f.handles.Add(1)
		f.openings.Store(idOf(packet), true)
	}
	return Pass
}

// Write relies on the server ending each packet at the end of a write.
func (f *filter) Write(p []byte) (int, error) {
	f.unsent = append(f.unsent, p...)
	if len(f.unsent) < typeAt+int(binary.BigEndian.Uint32(f.unsent)) {
		return len(p), nil
	}
	packet := f.unsent
	f.unsent = nil
	if _, opens := f.openings.LoadAndDelete(idOf(packet)); opens && packet[typeAt] == statusReply {
		f.handles.Add(-1)
	}
	_, listing := f.listings.LoadAndDelete(idOf(packet))
	switch {
	case listing && packet[typeAt] == statusReply:
		packet[typeAt] = handleReply
		packet = append(binary.BigEndian.AppendUint32(packet[:bodyAt], uint32(len(emptyHandle))), emptyHandle...)
	case packet[typeAt] == versionReply && f.Plain:
		packet = packet[:bodyAt]
	case packet[typeAt] == attrsReply:
		packet = f.rewriteAttributes(packet)
	case packet[typeAt] == nameReply && f.Untyped:
		untypeNames(packet)
	}
	return len(p), f.send(packet)
}

func (f *filter) rewriteAttributes(packet []byte) []byte {
	const flagsEnd, sizeEnd = bodyAt + 4, bodyAt + 12
	modeAt := sizeEnd
	if packet[flagsEnd-1]&hasOwner != 0 {
		modeAt += 8
	}
	mode := binary.BigEndian.Uint32(packet[modeAt:])
	if f.Untyped {
		binary.BigEndian.PutUint32(packet[modeAt:], mode&^typeBits)
	}
	if f.Size == nil || mode&typeBits != regularFile {
		return packet
	}
	size := f.Size(int64(binary.BigEndian.Uint64(packet[flagsEnd:])))
	if size < 0 {
		packet[flagsEnd-1] &^= hasSize
		return slices.Delete(packet, flagsEnd, sizeEnd)
	}
	binary.BigEndian.PutUint64(packet[flagsEnd:], uint64(size))
	return packet
}

func (f *filter) send(packet []byte) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	binary.BigEndian.PutUint32(packet, uint32(len(packet)-typeAt))
	_, err := f.ReadWriteCloser.Write(packet)
	return err
}
