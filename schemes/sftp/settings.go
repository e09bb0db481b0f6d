package sftp

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kevinburke/ssh_config"
	"golang.org/x/text/encoding/unicode"
)

const (
	// maxIncludeDepth is ssh's own limit.
	maxIncludeDepth = 16
	// hashInWord stands for a "#" that the library would take for a comment.
	hashInWord = "\x00"
)

// settings are the lines of the SSH config that apply to one host, in order.
// The library's own look-up cannot say which of two keys comes first.
type settings struct {
	alias, dir, home string
	lines            []*ssh_config.KV
}

func (s *settings) values(key string) (found []string) {
	for _, line := range s.lines {
		if strings.EqualFold(line.Key, key) {
			found = append(found, line.Value)
		}
	}
	return found
}

func (s *settings) value(key string) string { return cmp.Or(s.values(key)...) }

func (s *settings) hostName() string {
	return strings.ReplaceAll(cmp.Or(s.value("HostName"), s.alias), "%h", s.alias)
}

// proxy returns at most one of the two: as in ssh, the first line decides.
func (s *settings) proxy() (jump, command string) {
	for _, line := range s.lines {
		isJump := strings.EqualFold(line.Key, "ProxyJump")
		switch {
		case !isJump && !strings.EqualFold(line.Key, "ProxyCommand"):
		case strings.EqualFold(line.Value, "none"):
			return "", ""
		case isJump:
			return line.Value, ""
		default:
			// Quotes and "#" are the shell's to read.
			return "", strings.ReplaceAll(arguments(line.String(), line.Key), hashInWord, "#")
		}
	}
	return "", ""
}

// arguments returns what follows a line's key, as it was written.
func arguments(line, key string) string {
	_, rest, _ := strings.Cut(line, key)
	return strings.TrimSpace(strings.TrimLeft(rest, " \t="))
}

func (s *settings) read(path string, depth int) error {
	if depth > maxIncludeDepth {
		return ssh_config.ErrDepthExceeded
	}
	config, err := readConfig(path)
	if err != nil {
		return err
	}
	for _, block := range config.Hosts {
		if !s.applies(block) {
			continue
		}
		for _, node := range block.Nodes {
			switch node := node.(type) {
			case *ssh_config.KV:
				s.lines = append(s.lines, node)
			case *ssh_config.Include:
				err = cmp.Or(err, s.include(node, depth+1))
			}
		}
	}
	return err
}

// applies tests Host against the name as given, and Match against the HostName.
func (s *settings) applies(block *ssh_config.Host) bool {
	if strings.HasPrefix(strings.TrimSpace(block.String()), "Match") {
		return block.Matches(strings.ToLower(s.hostName()))
	}
	return block.Matches(s.alias)
}

func (s *settings) include(line *ssh_config.Include, depth int) error {
	patterns, _, _ := strings.Cut(arguments(line.String(), "Include"), "#")
	for pattern := range strings.FieldsSeq(patterns) {
		pattern = strings.Trim(pattern, `"`)
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
			pattern = filepath.Join(s.home, rest)
		} else if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(s.dir, pattern)
		}
		paths, err := filepath.Glob(pattern)
		for _, path := range paths {
			err = cmp.Or(err, s.read(path, depth))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readConfig(path string) (*ssh_config.Config, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	content, err = unicode.UTF8BOM.NewDecoder().Bytes(content)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	for line := range strings.Lines(string(content)) {
		text.WriteString(respell(line))
	}
	return ssh_config.DecodeBytes([]byte(text.String()))
}

// respell adapts a line that the library would read otherwise than ssh does.
func respell(line string) string {
	key := strings.ToLower(strings.TrimSpace(line))
	if end := strings.IndexAny(key, " \t="); end >= 0 {
		key = key[:end]
	}
	switch key {
	case "host", "match":
		// A URL's host is in lower case, and the library splits only at spaces.
		// A block that is missed would take its proxy with it.
		return strings.NewReplacer("\t", " ", ",", " ", `"`, "").Replace(strings.ToLower(line))
	case "proxycommand":
		return strings.NewReplacer(" #", " #", "\t#", "\t#", "#", hashInWord).Replace(line)
	}
	return line
}
