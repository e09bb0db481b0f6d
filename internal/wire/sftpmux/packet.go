package sftpmux

import (
	"encoding/binary"
	"io"
	"slices"
)

// The types of the packets that fetch writes or looks at.
const (
	Init     = 1
	Version  = 2
	Open     = 3
	Close    = 4
	Opendir  = 11
	Mkdir    = 14
	Status   = 101
	Handle   = 102
	Data     = 103
	Name     = 104
	Extended = 200
)

// A packet is a length, and then that many bytes: a type, an id, and its fields.
const (
	typeAt, idAt, fieldsAt = 4, 5, 9
	// maxPacket is OpenSSH's limit, and that of pkg/sftp.
	maxPacket = typeAt + 256<<10
)

// Packet is a request or a reply, from its length on. In [Init] and [Version], the protocol's version stands for the id.
type Packet []byte

// NewPacket returns a packet with the id 0.
func NewPacket(kind byte, fields []byte) Packet {
	p := append(make(Packet, fieldsAt, fieldsAt+len(fields)), fields...)
	binary.BigEndian.PutUint32(p, uint32(len(p)-typeAt))
	p[typeAt] = kind
	return p
}

// readPacket reads a packet, into buffer if that has room. It calls notePart each time that only a part has come.
func readPacket(r io.Reader, buffer Packet, notePart func(Packet)) (Packet, error) {
	p := slices.Grow(buffer[:0], fieldsAt)[:fieldsAt]
	if _, err := io.ReadFull(r, p); err != nil {
		return nil, err
	}
	if p.size() < fieldsAt || p.size() > maxPacket {
		return nil, errUnexpectedReply
	}
	p = slices.Grow(p, int(p.size())-fieldsAt)[:p.size()]
	for rest := p.Fields(); len(rest) > 0; {
		n, err := io.ReadAtLeast(r, rest, 1)
		if err != nil {
			return nil, err
		}
		if rest = rest[n:]; len(rest) > 0 {
			notePart(p)
		}
	}
	return p, nil
}

// WithFields returns a packet of the same type and id, with other fields.
func (p Packet) WithFields(fields []byte) Packet {
	changed := NewPacket(p.Type(), fields)
	changed.setID(p.id())
	return changed
}

// Type returns the packet's type.
func (p Packet) Type() byte { return p[typeAt] }

// Fields returns what follows the id.
func (p Packet) Fields() []byte { return p[fieldsAt:] }

// IsWhole reports that p has all the bytes that its length announces. pkg/sftp writes some packets in two parts.
func (p Packet) IsWhole() bool { return len(p) >= fieldsAt && int64(len(p)) == p.size() }

// Number returns the first field: a status's code, or how many bytes or names follow. It is 0 if there is none.
func (p Packet) Number() uint32 {
	if len(p.Fields()) < 4 {
		return 0
	}
	return binary.BigEndian.Uint32(p.Fields())
}

func (p Packet) size() int64 { return typeAt + int64(binary.BigEndian.Uint32(p)) }

func (p Packet) id() uint32 { return binary.BigEndian.Uint32(p[idAt:]) }

func (p Packet) setID(id uint32) { binary.BigEndian.PutUint32(p[idAt:], id) }

// isEmpty reports a reply that has no bytes or no names, which a server could repeat for ever.
func (p Packet) isEmpty() bool {
	return (p.Type() == Data || p.Type() == Name) && p.size() <= fieldsAt+4
}

// handle returns the first field, with its length, or "" if that is cut short.
func (p Packet) handle() string {
	if size := 4 + int64(p.Number()); size <= int64(len(p.Fields())) {
		return string(p.Fields()[:size])
	}
	return ""
}
