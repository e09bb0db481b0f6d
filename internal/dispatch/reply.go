package dispatch

import (
	"bytes"
	"cmp"
	"io"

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
			reply.Body = []byte(ex.secrets().Mask(textOf(reply)))
		}
		t.access.Replied(reply)
	}
}

// textOf undoes any compression, in which a secret could not be found.
func textOf(reply schemes.Reply) string {
	body, err := coding.Decode(bytes.NewReader(reply.Body), reply.Header)
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(body, maxReplyBody)) // only the start is promised
	return string(text)
}
