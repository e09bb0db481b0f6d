package daemon

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// passwordHash is that of "pw". pure-pw would choose one that takes seconds to check.
const passwordHash = "$6$fetchtests$peobPXKFY/4Ea9e8gjBR1tSJRq.W5SxdUvsBsxUhBycYZG4fX2yxZ/sJ.Sy09zWRdkmK4rJS.iWia7NvtsLvQ."

func (site Site) ftpScheme() string {
	if site.TLS {
		return "ftpes"
	}
	return "ftp"
}

// Vsftpd lets anyone read and write. With TLS it demands session reuse.
func Vsftpd(site Site) (*Server, error) {
	return launch("vsftpd", func(s *Server) ([]string, error) {
		s.URL = s.url(site.ftpScheme(), "")
		config := fmt.Sprintf(`listen=YES
listen_address=%s
listen_port=%d
background=NO
run_as_launching_user=YES
seccomp_sandbox=NO
anonymous_enable=YES
anon_root=%s
anon_world_readable_only=NO
write_enable=YES
anon_upload_enable=YES
anon_mkdir_write_enable=YES
anon_other_write_enable=YES
max_per_ip=0
`, site.listen(), s.Port, site.Root)
		if site.TLS {
			config += fmt.Sprintf(`ssl_enable=YES
allow_anon_ssl=YES
force_anon_logins_ssl=YES
force_anon_data_ssl=YES
require_ssl_reuse=YES
ssl_ciphers=HIGH
rsa_cert_file=%s
rsa_private_key_file=%s
`, s.path("cert.pem"), s.path("key.pem"))
		}
		if strings.Contains(site.Extra, "implicit_ssl=YES") {
			s.URL = s.url("ftps", "")
		}
		return []string{s.path("vsftpd.conf")}, s.write("vsftpd.conf", config+site.Extra+"\n")
	})
}

// PureFTPd serves the user "u".
func PureFTPd(site Site) (*Server, error) {
	return launch("pure-ftpd", func(s *Server) ([]string, error) {
		s.URL = s.url(site.ftpScheme(), "u:pw@")
		err := errors.Join(needRoot("pure-ftpd"), site.openToAll(),
			s.write("passwd", "u:"+passwordHash+":65534:65534::"+site.Root+"/./::::::::::::\n"))
		if err != nil {
			return nil, err
		}
		return []string{"-S", "127.0.0.1," + strconv.Itoa(s.Port), "-l", "puredb:" + s.path("users.pdb"), "-E", "-H", "-f", "none",
				"-c", "200", "-g", s.path("pid"), "-Y", "1", "-2", s.path("cert.pem") + "," + s.path("key.pem")},
			exec.Command(unpacked("usr/bin/pure-pw"), "mkdb", s.path("users.pdb"), "-f", s.path("passwd")).Run()
	})
}

// ProFTPD serves the user "u".
func ProFTPD(site Site) (*Server, error) {
	return launch("proftpd", func(s *Server) ([]string, error) {
		s.URL = s.url(site.ftpScheme(), "u:pw@")
		libraries, _ := filepath.Glob(unpacked("usr/lib/*-linux-gnu"))
		s.env = []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
		return []string{"-n", "-c", s.path("proftpd.conf")}, errors.Join(needRoot("proftpd"), site.openToAll(),
			s.write("passwd", "u:"+passwordHash+":65534:65534::"+site.Root+":/bin/sh\n"),
			s.write("proftpd.conf", fmt.Sprintf(`ServerType standalone
DefaultAddress 127.0.0.1
SocketBindTight on
Port %d
UseIPv6 off
UseReverseDNS off
User nobody
Group nogroup
PidFile %[2]s/pid
ScoreboardFile %[2]s/scoreboard
DelayTable none
WtmpLog off
ControlsEngine off
AuthOrder mod_auth_file.c
AuthUserFile %[2]s/passwd
RequireValidShell off
DefaultRoot ~
AllowOverwrite on
ModulePath %[3]s
LoadModule mod_tls.c
TLSEngine on
TLSProtocol TLSv1.2 TLSv1.3
TLSECCertificateFile %[2]s/cert.pem
TLSECCertificateKeyFile %[2]s/key.pem
`, s.Port, s.Dir, unpacked("usr/lib/proftpd"))))
	})
}

// Pyftpdlib lets anyone read and write. It has no TLS.
func Pyftpdlib(site Site) (*Server, error) {
	return python("pyftpdlib", func(s *Server) []string {
		s.URL = s.url("ftp", "")
		return []string{"-i", "127.0.0.1", "-p", strconv.Itoa(s.Port), "-d", site.Root, "-w"}
	})
}
