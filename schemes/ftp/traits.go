package ftp

import "github.com/fetch/fetch/schemes"

// Traits reports whether plain ftp URLs are encrypted. The client knows by their names that ftps and ftpes URLs
// are.
func (h *handler) Traits() schemes.Traits {
	return schemes.Traits{Encrypted: h.pool.requireTLS, ChecksUploads: true}
}
