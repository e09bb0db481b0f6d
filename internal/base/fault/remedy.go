package fault

// Remedy marks an error that a choice of the caller's would avoid. The library
// states the fact, and the command names the flag. Use it as an error's kind.
type Remedy string

func (r Remedy) Error() string { return string(r) }

// The remedies.
const (
	AcceptPage Remedy = "accept a page as the file"
)
