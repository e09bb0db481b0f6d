package ftp

import "github.com/fetch/fetch/uri"

func (h *handler) Encrypts(u *uri.URL) bool { return u.Scheme() != "ftp" || h.pool.requireTLS }
