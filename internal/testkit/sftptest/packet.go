package sftptest

import "encoding/binary"

// Packet is what a test sees of a request.
type Packet struct {
	Kind byte
	// Name is the path or the handle.
	Name string
	// Offset and Length are those of a read or a write.
	Offset, Length int64
	// Exclusive marks an opening that demands a new file.
	Exclusive bool
}

func parse(packet []byte) Packet {
	const exclusive = 0x20
	name, rest := cutString(packet[bodyAt:])
	p := Packet{Kind: packet[typeAt], Name: string(name)}
	switch p.Kind {
	case Open:
		p.Exclusive = binary.BigEndian.Uint32(rest)&exclusive != 0
	case Read, Write:
		p.Offset, p.Length = int64(binary.BigEndian.Uint64(rest)), int64(binary.BigEndian.Uint32(rest[8:]))
	}
	return p
}

func idOf(packet []byte) uint32 { return binary.BigEndian.Uint32(packet[typeAt+1:]) }

func cutString(data []byte) (text, rest []byte) {
	end := 4 + binary.BigEndian.Uint32(data)
	return data[4:end], data[end:]
}

// untypeNames clears the type of each entry in a listing.
func untypeNames(packet []byte) {
	const hasMode = 4
	// The lengths of a size, an owner, a mode and times, in the order of their flags.
	fields := []int{8, 8, 4, 8}
	for rest := packet[bodyAt+4:]; len(rest) > 0; {
		_, rest = cutString(rest)
		_, rest = cutString(rest)
		flags := binary.BigEndian.Uint32(rest)
		rest = rest[4:]
		for bit, length := range fields {
			field := flags & (1 << bit)
			if field == hasMode {
				binary.BigEndian.PutUint32(rest, binary.BigEndian.Uint32(rest)&^typeBits)
			}
			if field != 0 {
				rest = rest[length:]
			}
		}
	}
}
