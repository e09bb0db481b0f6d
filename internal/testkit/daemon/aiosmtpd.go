package daemon

// Aiosmtpd is a mail server that delivers to a maildir at the site's Root. With
// TLS it demands STARTTLS.
func Aiosmtpd(site Site) (*Server, error) {
	return python("aiosmtpd", func(s *Server) []string {
		s.URL = s.url("smtp", "")
		args := []string{"-n", "-l", s.address()}
		if site.TLS {
			args = append(args, "--tlscert", s.path("cert.pem"), "--tlskey", s.path("key.pem"))
		}
		return append(args, "-c", "aiosmtpd.handlers.Mailbox", site.Root)
	})
}
