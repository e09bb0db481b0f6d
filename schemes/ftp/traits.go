package ftp

import "github.com/fetch/fetch/schemes"

// Traits need not speak for ftps and ftpes, which the client knows by name.
func (h *handler) Traits() schemes.Traits {
	return schemes.Traits{Encrypted: h.pool.requireTLS, ChecksUploads: true}
}
