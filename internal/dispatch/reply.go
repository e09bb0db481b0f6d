package dispatch

import (
	"cmp"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/schemes"
)

// maxReplyBody bounds the text of a refusal that the caller is shown.
const maxReplyBody = 64 << 10

// reporter returns what an exchange's handler tells of its replies, or nil if nobody listens.
func (t *Transfer) reporter(ex *Exchange) func(schemes.Reply) {
	if t.access.Replied == nil {
		return nil
	}
	return func(reply schemes.Reply) {
		reply.Index = t.access.Index
		reply.URL = cmp.Or(reply.URL, ex.url).WithoutUser().WithoutFragment()
		reply.Header = reply.Header.Clone()
		if len(reply.Body) > 0 {
			text := coding.Text(reply.Body, reply.Header, maxReplyBody) // compression would hide a secret from the mask
			reply.Body = []byte(ex.secrets().Mask(text))
		}
		t.access.Replied(reply)
	}
}
