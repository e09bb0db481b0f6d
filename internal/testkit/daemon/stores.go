package daemon

import (
	"os"
	"strconv"
)

// The stores start with no bucket, and their URL is the endpoint. Those that check a
// login take these, which are Azurite's published defaults.
const (
	StoreAccount = "devstoreaccount1"
	StoreKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// Versitygw speaks S3, in the region us-east-1. Each folder in the site's Root, if it has one, is a bucket.
func Versitygw(site Site) (*Server, error) {
	return launch("versitygw", func(s *Server) ([]string, error) {
		s.URL = s.url("http", "")
		args := []string{"--access", StoreAccount, "--secret", StoreKey, "--port", site.listen() + ":" + strconv.Itoa(s.Port), "--quiet"}
		if site.TLS {
			s.URL = s.url("https", "")
			args = append(args, "--cert", s.path("cert.pem"), "--key", s.path("key.pem"))
		}
		if site.Root != "" {
			return append(args, "posix", site.Root), nil
		}
		return append(args, "posix", s.path("buckets")), os.Mkdir(s.path("buckets"), 0o755)
	})
}

// FakeGCS speaks the API of Google Cloud Storage, and checks no login.
func FakeGCS(Site) (*Server, error) {
	return launch("fake-gcs-server", func(s *Server) ([]string, error) {
		s.URL = s.url("http", "")
		return []string{
			"-scheme", "http", "-host", "127.0.0.1", "-port", strconv.Itoa(s.Port), "-backend", "memory", "-data", s.path("none"),
			"-public-host", s.address(), "-external-url", "http://" + s.address(), "-log-level", "error",
		}, nil
	})
}

// Azurite speaks the API of Azure Blob Storage.
func Azurite(Site) (*Server, error) {
	return launch("azurite-blob", func(s *Server) ([]string, error) {
		s.URL = s.url("http", "") + StoreAccount + "/"
		return []string{"--blobHost", "127.0.0.1", "--blobPort", strconv.Itoa(s.Port), "--silent", "--inMemoryPersistence", "--skipApiVersionCheck"}, nil
	})
}
