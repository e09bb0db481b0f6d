package link

import (
	"context"
	"sync/atomic"
)

// Sharing is a context through which a response without a body can tell that its connection carries
// several requests at once. Only its Context needs to be set.
type Sharing struct {
	context.Context
	isShared atomic.Bool
}

type sharingKey struct{}

// Value implements [context.Context].
func (s *Sharing) Value(key any) any {
	if key == (sharingKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// IsShared reports whether [NoteShared] has been called.
func (s *Sharing) IsShared() bool { return s.isShared.Load() }

// NoteShared tells the nearest [Sharing] in ctx, if there is one.
func NoteShared(ctx context.Context) {
	if s, ok := ctx.Value(sharingKey{}).(*Sharing); ok {
		s.isShared.Store(true)
	}
}
