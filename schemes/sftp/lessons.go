package sftp

import "sync"

type fact int

const (
	passwordWorks fact = iota
	breaksAtPassword
	// refusesRenaming holds for one folder.
	refusesRenaming
	// isOwnPart holds for a file that an attempt left unfinished under its final name.
	isOwnPart
)

// lesson is what one attempt has found out, and a later one needs.
type lesson struct {
	account account
	fact    fact
	path    string
}

type lessons struct{ known sync.Map }

// learn reports whether the lesson is new.
func (l *lessons) learn(what lesson) bool {
	_, known := l.known.LoadOrStore(what, true)
	return !known
}

// forget reports whether the lesson was known.
func (l *lessons) forget(what lesson) bool {
	_, known := l.known.LoadAndDelete(what)
	return known
}

func (l *lessons) knows(what lesson) bool {
	_, known := l.known.Load(what)
	return known
}
