package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
)

// endpoint is a server as a URL or a ProxyJump names it. An empty port or user
// is left to the SSH config.
type endpoint struct{ alias, port, user string }

// destination is a server with its settings from the SSH config.
type destination struct {
	*settings
	// dir is the user's SSH folder.
	dir string
	// hostKeys, unless empty, are the only ones that the server may have, whatever the files and the settings say.
	hostKeys keySet
}

func (d destination) address() string { return net.JoinHostPort(d.HostName(), d.Port()) }

func (p *pool) destination(ctx context.Context, e endpoint) (destination, error) {
	home, _ := os.UserHomeDir()
	dir := cmp.Or(p.config.Dir, filepath.Join(home, ".ssh"))
	file := filepath.Join(dir, "config")
	if p.env.NoAmbientCredentials { // it names keys, users and jump hosts, and runs commands
		file = ""
	}
	found, err := readSettings(configQuery{
		Host: e.alias, Port: e.port, User: e.user,
		File: file, Home: home, LocalUser: localUser(),
		Succeeds: func(command string) (bool, error) { return succeeds(ctx, command) },
		Exists: func(host string) bool {
			_, err := net.DefaultResolver.LookupHost(ctx, host)
			return err == nil
		},
	})
	return destination{settings: found, dir: dir}, cmp.Or(ctx.Err(), configError(err))
}

// paths expands the names of files, and leaves out "none".
func (d destination) paths(names []string) (paths []string, err error) {
	for _, name := range names {
		if strings.EqualFold(name, "none") {
			continue
		}
		path, err := d.ExpandPath(name)
		if err != nil {
			return nil, configError(err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// pathsOr returns the files that names give or, with no names, the defaults in dir.
func (d destination) pathsOr(names []string, dir string, defaults ...string) (paths []string, err error) {
	if len(names) > 0 {
		return d.paths(names)
	}
	for _, name := range defaults {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, nil
}

func configError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: the SSH config: %s", fs.ErrInvalid, err.Error())
}

func localUser() string {
	me, err := user.Current()
	if err != nil {
		return ""
	}
	return me.Username[strings.LastIndex(me.Username, `\`)+1:] // Windows puts the domain first
}

// succeeds runs the command of a "Match exec" line, and reports whether it exited with 0.
func succeeds(ctx context.Context, line string) (bool, error) {
	err := shellCommand(ctx, line).Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran && exit.Exited() {
		return false, nil
	}
	return err == nil, err
}
