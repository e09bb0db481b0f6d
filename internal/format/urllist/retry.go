package urllist

// Retry is the entry of a list that would try a failed file again.
type Retry struct {
	Entry Entry
	// LacksLogin says that the URL had a login or a signature, which is never stored.
	LacksLogin bool
	// HasCredential says that a URL's query, which is stored, may hold a credential.
	HasCredential bool
}
