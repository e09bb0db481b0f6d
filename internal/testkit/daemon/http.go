package daemon

import (
	"fmt"
	"os"
	"strconv"
)

// Nginx runs one worker with sendfile, index pages and PUT. With TLS it offers HTTP/2.
func Nginx(site Site) (*Server, error) {
	return launch("nginx", func(s *Server) ([]string, error) {
		var user, options string
		if os.Geteuid() == 0 {
			user = "user root;"
		}
		s.URL = s.url("http", "")
		if site.TLS {
			s.URL, options = s.url("https", ""), "ssl http2"
		}
		return []string{"-p", s.Dir, "-e", "stderr", "-c", s.path("nginx.conf")}, s.write("nginx.conf", fmt.Sprintf(`
%s
daemon off;
worker_processes 1;
pid nginx.pid;
events { worker_connections 1000; }
http {
	types { text/html html; text/plain txt; }
	default_type application/octet-stream;
	sendfile on;
	access_log access.log combined buffer=64k flush=50ms;
	client_max_body_size 0;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	ssl_protocols TLSv1.2 TLSv1.3;
	ssl_certificate cert.pem;
	ssl_certificate_key key.pem;
	server {
		listen %s:%d %s;
		root "%s";
		autoindex on;
		absolute_redirect off;
		dav_methods PUT;
		create_full_put_path on;
		%s
	}
}
`, user, site.listen(), s.Port, options, site.Root, site.Extra))
	})
}

// Apache serves index pages in its table layout.
func Apache(site Site) (*Server, error) { return launch("apache2", site.configureApache) }

// ApacheDAV adds mod_dav to [Apache]. With "Options -Indexes" as Extra, it refuses a folder's GET.
func ApacheDAV(site Site) (*Server, error) {
	return launch("apache2", func(s *Server) ([]string, error) {
		withDAV := site
		withDAV.Extra = fmt.Sprintf(`LoadModule dav_module /usr/lib/apache2/modules/mod_dav.so
LoadModule dav_fs_module /usr/lib/apache2/modules/mod_dav_fs.so
DavLockDB locks
<Directory "%s">
	Dav On
</Directory>
%s`, site.Root, site.Extra)
		// The workers keep their locks there.
		if err := (Site{Root: s.Dir}).openToAll(); err != nil {
			return nil, err
		}
		return withDAV.configureApache(s)
	})
}

func (site Site) configureApache(s *Server) ([]string, error) {
	s.URL = s.url("http", "")
	config := fmt.Sprintf(`LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule dir_module /usr/lib/apache2/modules/mod_dir.so
LoadModule autoindex_module /usr/lib/apache2/modules/mod_autoindex.so
ServerName localhost
Listen %s
PidFile apache.pid
ErrorLog error.log
User nobody
Group nogroup
DocumentRoot "%s"
Options Indexes FollowSymLinks
IndexOptions FancyIndexing HTMLTable IconsAreLinks Charset=UTF-8
DefaultIcon /icons/unknown.gif
%s`, s.address(), site.Root, site.Extra)
	if err := site.openToAll(); err != nil {
		return nil, err
	}
	return []string{"-d", s.Dir, "-f", s.path("apache.conf"), "-DFOREGROUND"}, s.write("apache.conf", config)
}

// PythonHTTP is Python's http.server, which has no ranges.
func PythonHTTP(site Site) (*Server, error) {
	return python("http.server", func(s *Server) []string {
		s.URL = s.url("http", "")
		return []string{"--bind", "127.0.0.1", "--directory", site.Root, strconv.Itoa(s.Port)}
	})
}

// Tinyproxy is an HTTP proxy that wants a login, and logs each request.
func Tinyproxy(Site) (*Server, error) {
	return launch("tinyproxy", func(s *Server) ([]string, error) {
		s.URL = s.url("http", "u:pw@")
		config := fmt.Sprintf("Port %d\nListen 127.0.0.1\nBasicAuth u pw\nLogLevel Connect\nMaxClients 100\nTimeout 60\nLogFile \"%s\"\n", s.Port, s.path("log"))
		return []string{"-d", "-c", s.path("tinyproxy.conf")}, s.write("tinyproxy.conf", config)
	})
}

// Microsocks is a SOCKS5 proxy that wants a login, and logs each connection.
func Microsocks(Site) (*Server, error) {
	return launch("microsocks", func(s *Server) ([]string, error) {
		s.URL = s.url("socks5", "u:pw@")
		return []string{"-i", "127.0.0.1", "-p", strconv.Itoa(s.Port), "-u", "u", "-P", "pw"}, nil
	})
}
