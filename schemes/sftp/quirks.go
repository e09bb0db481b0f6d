package sftp

import "sync"

// fact is something that an attempt can find out about a server.
type fact int

const (
	// passwordWorks says that the server has accepted the account's password.
	passwordWorks fact = iota
	// hungUpAtPassword says that it has closed the connection on getting that.
	hungUpAtPassword
	// refusesRenaming says that it renames nothing in one folder.
	refusesRenaming
	// isOwnPart says that a file is an unfinished upload, which an earlier attempt left under its final name.
	isOwnPart
)

// lesson is a fact about an account and, for some facts, a path. One attempt finds it out, and a later one needs
// it.
type lesson struct {
	account account
	fact    fact
	path    string
}

// lessons is a set that is safe for concurrent use.
type lessons struct{ known sync.Map }

// learn adds a fact to the set, and reports whether it is new.
func (l *lessons) learn(what lesson) bool {
	_, known := l.known.LoadOrStore(what, true)
	return !known
}

// forget removes a fact from the set, and reports whether it was there.
func (l *lessons) forget(what lesson) bool {
	_, known := l.known.LoadAndDelete(what)
	return known
}

func (l *lessons) knows(what lesson) bool {
	_, known := l.known.Load(what)
	return known
}
