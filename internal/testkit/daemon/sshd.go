package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strings"
)

// SSHD runs OpenSSH for the present user, with keys of its own. The server's Dir
// is a client's SSH folder, with id_ed25519 and known_hosts. The site's Extra
// lines overrule the rest.
func SSHD(site Site) (*Server, error) {
	return launch("sshd", func(s *Server) ([]string, error) {
		me, err := user.Current()
		if err != nil {
			return nil, err
		}
		s.URL = strings.TrimSuffix(s.url("sftp", me.Username+"@"), "/") + site.Root + "/"
		for _, key := range []string{"host_key", "id_ed25519"} {
			if err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.path(key)).Run(); err != nil {
				return nil, err
			}
		}
		hostKey, err := os.ReadFile(s.path("host_key.pub"))
		if os.Geteuid() == 0 { // sshd insists on this folder, which its service would make
			err = errors.Join(err, os.MkdirAll("/run/sshd", 0o755))
		}
		return []string{"-D", "-e", "-f", s.path("sshd_config")}, errors.Join(err,
			s.write("known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", s.Port, hostKey)),
			s.write("sshd_config", fmt.Sprintf(`%[3]s
ListenAddress %[1]s
HostKey %[2]s/host_key
AuthorizedKeysFile %[2]s/id_ed25519.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
Subsystem sftp internal-sftp
`, fmt.Sprintf("%s:%d", site.listen(), s.Port), s.Dir, site.Extra)))
	})
}
