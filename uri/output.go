package uri

import "strings"

// output is text under construction. Most URLs are already in their normal
// form, so it copies nothing until it first differs from the original.
type output struct {
	original string
	shared   int    // the length of the text, while it is a prefix of original
	copied   []byte // the text, once it is not
}

func (o *output) len() int32 {
	if o.copied != nil {
		return int32(len(o.copied))
	}
	return int32(o.shared)
}

func (o *output) write(s string) {
	if o.copied == nil {
		if strings.HasPrefix(o.original[o.shared:], s) {
			o.shared += len(s)
			return
		}
		o.detach(len(s))
	}
	o.copied = append(o.copied, s...)
}

func (o *output) writeByte(c byte) {
	if o.copied == nil {
		if o.shared < len(o.original) && o.original[o.shared] == c {
			o.shared++
			return
		}
		o.detach(1)
	}
	o.copied = append(o.copied, c)
}

func (o *output) detach(extra int) {
	o.copied = append(make([]byte, 0, len(o.original)+extra+16), o.original[:o.shared]...)
}

func (o *output) at(i int32) byte {
	if o.copied != nil {
		return o.copied[i]
	}
	return o.original[i]
}

func (o *output) truncate(n int32) {
	if o.copied != nil {
		o.copied = o.copied[:n]
	}
	o.shared = int(n)
}

func (o *output) String() string {
	if o.copied != nil {
		return string(o.copied)
	}
	return o.original[:o.shared]
}
