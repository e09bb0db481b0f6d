package uri

import "io/fs"

// Error reports text that is not a URL. It never quotes the text, which may
// hold a password. It matches [fs.ErrInvalid].
type Error struct {
	// Part is "scheme", "user", "password", "host", "port", "path", "query"
	// or "length".
	Part string

	// Reason says what is wrong and how to write it.
	Reason string
}

// Error returns the reason, as a message.
func (e *Error) Error() string { return "invalid URL: " + e.Reason }

// Unwrap returns [fs.ErrInvalid].
func (e *Error) Unwrap() error { return fs.ErrInvalid }

func invalid(part, reason string) error { return &Error{Part: part, Reason: reason} }
