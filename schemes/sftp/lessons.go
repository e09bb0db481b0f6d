package sftp

import "sync"

type fact int

const (
	passwordWorks fact = iota
	breaksAtPassword
)

// lesson is what one attempt has found out, and a later one needs.
type lesson struct {
	account account
	fact    fact
}

type lessons struct{ known sync.Map }

// learn reports whether the lesson is new.
func (l *lessons) learn(what lesson) bool {
	_, known := l.known.LoadOrStore(what, true)
	return !known
}

func (l *lessons) knows(what lesson) bool {
	_, known := l.known.Load(what)
	return known
}
