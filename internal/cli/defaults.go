package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetch/fetch/internal/base/localpath"
	"github.com/fetch/fetch/internal/cli/config"
	"github.com/fetch/fetch/internal/cli/curlflags"
)

// The flags that a file of settings treats in its own way, each between spaces.
const (
	destroyingFlags = " delete move update send "
	oneRunFlags     = " output input column fallback base range shard checksum sums tree-sums signature failed member extract strip-components" +
		" archive recursive depth glob links newer-than older-than dry-run check headers relative-to attach body-file open config no-config "
	// loginFlags go to the client apart from those that are typed, so that a host's can stand between the two.
	loginFlags = " header user-agent user "
	// A relative path in one of these starts at the file's folder, and never at the working one.
	readFlags = " cacert cert key cookies netrc-file signer cache "
)

func isAmong(name, names string) bool { return strings.Contains(names, " "+name+" ") }

// conditionsOn returns the typed flags to which a default gives way, and those of which it needs one.
func conditionsOn(name string) (rivals, needed string) {
	for _, row := range [...]struct{ names, rivals, needed string }{
		{" quiet verbose ", "quiet verbose", ""},
		{" ipv4 ipv6 ", "ipv4 ipv6", ""},
		{" cert key ", "cert key untrusted", ""},
		{" netrc-file no-netrc ", "netrc-file no-netrc untrusted", ""},
		{" proxy resolve cookies legacy-tls allow-downgrade ", "untrusted", ""},
		{" insecure ", "cacert untrusted", ""},
		{" dir ", "output", ""},
		{" log ", "dry-run check", ""},
		{" compressed ", "range", ""},
		{" keep-path server-name ", "extract member", ""},
		{" include exclude ", "archive", manyFlags},
		{" signer ", "tree-sums range", "signature sums"},
		{" max-delete ", "", "delete"},
		{" smtp ", "", "send"},
	} {
		if isAmong(name, row.names) {
			return row.rivals, row.needed
		}
	}
	return "", ""
}

// settings is the file of defaults. It is empty if there is none.
type settings struct {
	path string
	config.File
}

// readSettings reads the file that is named, or else the user's, which need not exist.
func (a *app) readSettings() (settings, error) {
	f := a.flags
	if err := f.conflict("config", "no-config"); err != nil || f.noConfig {
		return settings{}, err
	}
	path, isNamed := expandHome(f.config), f.given("config") != ""
	if !isNamed {
		path = a.build.settingsPath()
	}
	if path == "" {
		return settings{}, f.refuseEmpty()
	}
	file, err := readFile(path, config.Read)
	switch {
	case err == nil:
		if f.verbose {
			a.screen.print("* settings from " + path)
		}
		return settings{path, *file}, nil
	case !isNamed && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)):
		return settings{}, nil
	case !isNamed && errors.Is(err, fs.ErrPermission): // as under sudo -u, with another's HOME
		a.screen.warn("passed over " + err.Error())
		return settings{}, nil
	}
	return settings{}, err
}

// settingsPath is empty if the user's folder is unknown, or would depend on the working one.
func (c Config) settingsPath() string {
	dir, err := os.UserConfigDir()
	if err != nil || !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, c.program(), "config.toml")
}

// applyDefaults checks every key, and sets the flags of cmd that were not typed.
func (s settings) applyDefaults(cmd *cobra.Command, f *flags) error {
	for _, setting := range s.Defaults {
		if err := s.checkDefault(setting, f); err != nil {
			return err
		}
		if isAmong(setting.Key, loginFlags) || !f.takesDefault(cmd, setting.Key) {
			continue
		}
		if err := s.apply(setting, f); err != nil {
			return err
		}
	}
	return s.checkHostKeys()
}

func (s settings) checkDefault(setting config.Setting, f *flags) error {
	switch key := setting.Key; {
	case f.lookup(key) == nil, key == "headers": // stat's flag is the unlikelier meaning
		keys := slices.DeleteFunc(f.names(), func(name string) bool { return isAmong(name, destroyingFlags+oneRunFlags) })
		return s.unknownKey(setting, keys)
	case isAmong(key, destroyingFlags):
		return s.errorAt(setting.Line, usage("%s cannot be undone, so it cannot be a default; type --%[1]s each time", key))
	case isAmong(key, oneRunFlags):
		return s.errorAt(setting.Line, usage("%s says what one run does, so it cannot be a default; type --%[1]s", key))
	}
	return nil
}

func (s settings) unknownKey(setting config.Setting, keys []string) error {
	key := strings.TrimLeft(setting.Key, "-")
	if line, _ := curlflags.Translate([]string{"--" + key, "1"}, newFlags().describe); len(line.Args) > 0 && line.Args[0] != "1" {
		key, _, _ = strings.Cut(strings.TrimPrefix(line.Args[0], "--"), "=") // as for a key of .curlrc or .wgetrc
	}
	closest, _ := nearest(key, keys)
	return s.errorAt(setting.Line, usage("there is no setting %.40q here; the nearest is %s", setting.Key, closest))
}

// takesDefault is false for a flag that cmd has reworded, since it means something else there.
func (f *flags) takesDefault(cmd *cobra.Command, name string) bool {
	_, needed := conditionsOn(name)
	first, _, _ := strings.Cut(needed, " ")
	lacksNeeded := cmd.Flags().Lookup(first) != nil && f.given(needed) == ""
	return cmd.Flags().Lookup(name) != nil && cmd.Annotations[name] == "" && !lacksNeeded && !f.overrules(name)
}

// overrules reports that what is typed leaves no room for a setting.
func (f *flags) overrules(name string) bool {
	rivals, _ := conditionsOn(name)
	return f.lookup(name).Changed || f.given(rivals) != ""
}

// apply gives a flag the setting's values. It does not count as given.
func (s settings) apply(setting config.Setting, f *flags) error {
	flag := f.lookup(setting.Key)
	if len(setting.Values) != 1 && flag.Value.Type() != "stringArray" {
		return s.errorAt(setting.Line, usage("%s takes one value, and no list", setting.Key))
	}
	for _, value := range setting.Values {
		if err := s.set(flag, value); err != nil {
			return s.errorAt(setting.Line, usage("%s: %w", setting.Key, err))
		}
	}
	f.defaulted = append(f.defaulted, setting.Key)
	return nil
}

func (s settings) set(flag *pflag.Flag, value string) error {
	namesFile := flag.Name == "header" && strings.HasPrefix(value, "@")
	value, err := config.Expand(value, os.Getenv)
	switch {
	case err != nil:
		return err
	case value == "" && flag.Name != "proxy":
		return errors.New("it is empty")
	case flag.Value.Type() == "bool" && value != "true" && value != "false":
		return errors.New("write true or false")
	case isAmong(flag.Name, readFlags) && localpath.IsURL(value, nil): // it would become a path below the settings' folder
		return localpath.Check("it", value, nil)
	case namesFile:
		value = "@" + s.resolve(value[1:])
	case isAmong(flag.Name, readFlags):
		value = s.resolve(value)
	}
	return flag.Value.Set(value)
}

func (s settings) resolve(path string) string {
	path = expandHome(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.path), path)
}

func (s settings) errorAt(line int, err error) error {
	return fmt.Errorf("%s: line %d: %w", s.path, line, err)
}
