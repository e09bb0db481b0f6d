package ftp

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/format/ftplist"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
)

// place is where an upload goes, and what is there.
type place struct {
	path string
	// entry is zero as far as the server does not tell.
	entry ftplist.Entry
	// statGroup and mlstGroup are the file's group, if those commands show it. One may give a name, and the other a number.
	statGroup, mlstGroup string
	// linked says that a link led here.
	exists, linked bool
	// vacant says that the server denies having such a file, where it might
	// have refused to tell. noRename says that it would rename none here.
	vacant, noRename bool
	// byPath says that its folder cannot be entered.
	byPath bool
}

// Lookup follows only the symlinks whose targets the server shows. Each call has a lease of its own, as it may leave the login folder.
func (u *upload) Lookup(file string) (_ replace.State, next string, err error) {
	// A loop must end at once: pure-ftpd answers ever more slowly after failures.
	if slices.Contains(u.visited, path.Clean(file)) {
		return replace.Unknown, "", replace.ErrSymlinkLoop
	}
	u.place = place{path: file, linked: len(u.visited) > 0}
	u.visited = append(u.visited, path.Clean(file))
	if err := u.pool.checkTilde(u.ctx, &u.req.Request, file); err != nil {
		return replace.Unknown, "", err
	}
	err = u.survey(u.ctx, &u.place)
	u.leadsToFile = u.leadsToFile || u.place.exists
	switch shown := u.place.entry.Target; {
	case err != nil:
	case hasControl(shown), strings.Contains(shown, iac+iac): // a server may or may not double that byte in a reply
		err = fault.New(fault.ErrBlocked, "the target is a link to an unsafe name")
	case shown != "":
		next = u.place.linkTarget()
	case u.leadsToFile && !u.place.exists:
		err = fault.New(fs.ErrPermission, "the target is a link to a file that this login cannot name")
	}
	return u.state(), next, err
}

func (u *upload) state() replace.State {
	switch {
	case u.place.exists:
		return replace.Exists
	case u.place.vacant && !u.account.quirks.hidesFiles.Load():
		return replace.Missing
	}
	return replace.Unknown
}

// survey enters the folder if it can, since some servers refuse the folder in a
// path, and some ignore it. A drop box may take only paths.
func (u *upload) survey(ctx context.Context, p *place) error {
	inspect := func(s *session) error {
		name, err := p.nameFor(s)
		if err != nil {
			p.byPath = isRefusal(err)
			return err
		}
		return s.inspect(p, name)
	}
	err := u.pool.run(ctx, &u.req.Request, inspect)
	if err != nil && p.byPath {
		return u.pool.run(ctx, &u.req.Request, inspect)
	}
	return err
}

// nameFor returns the name by which a session is to ask for the place. It makes
// no folder for a link's target, which may be spelt for the server's own root,
// and not the one that a login sees.
func (p place) nameFor(s *session) (string, error) {
	if p.byPath {
		return p.path, nil
	}
	return s.enterFolderOf(p.path, !p.linked)
}

// linkTarget does not clean the path: after a link, ".." is for the server to resolve.
func (p place) linkTarget() string {
	next := p.entry.Target
	if path.IsAbs(next) {
		return next
	}
	folder, _ := path.Split(p.path)
	if folder == "" && strings.HasPrefix(next, "~") { // in a link, it is no home folder
		folder = "./"
	}
	return argument(folder + next)
}

// inspect learns what is at p.path, which the session calls name. MLST may
// follow a link or hide its target, so STAT is asked too, and the folder is
// listed only if neither will say.
func (s *session) inspect(p *place, name string) error {
	commands := s.inspecting(name)
	absent := sibling(name, tempname.New()+"-"+path.Base(name))
	info, err := s.describe(target{path: name}, append(commands, "RNFR "+absent)...)
	if err != nil {
		return err
	}
	shown, err := s.askAbout(p, commands)
	if err != nil {
		return err
	}
	sized := info.Size >= 0
	p.vacant = errors.Is(info.sizeErr, fs.ErrNotExist) && info.ModTime.IsZero()
	// A server that calls every missing file forbidden shows nothing by this.
	p.noRename = s.deniesRenaming(absent) && (sized && s.deniesRenaming(name) || !sized && p.vacant)
	if shown && !sized && s.enter(name) == nil {
		return schemes.ErrIsDir // STAT showed what is in it
	}
	if (shown || sized || !info.ModTime.IsZero()) && !p.isKnown() {
		err = s.inspectFolder(p, name)
	}
	p.exists = sized || p.entry.Name != "" && p.entry.Mode.IsRegular()
	return err
}

// inspecting returns the commands that may show a file's entry.
func (s *session) inspecting(name string) []string {
	commands := []string{"STAT " + notAnOption(name)}
	if s.account.quirks.mlsd.Load() {
		commands = append(commands, "MLST "+name)
	}
	return commands
}

// askAbout learns from the replies to those commands. shown says that one had any entry.
func (s *session) askAbout(p *place, commands []string) (shown bool, err error) {
	for _, command := range commands {
		r, err := s.control.ask(command)
		if err != nil {
			return false, err
		}
		entries := r.entries()
		shown = shown || len(entries) > 0
		if strings.HasPrefix(command, "MLST") {
			entries, p.mlstGroup = slices.DeleteFunc(entries, mayBeLink), r.group()
		} else if len(entries) == 1 {
			p.statGroup = r.group()
		}
		p.learn(entries)
	}
	return shown, nil
}

// mayBeLink serves proftpd, whose MLST calls a link a file with the link's own mode.
func mayBeLink(e ftplist.Entry) bool { return e.Mode == fs.ModePerm }

func (s *session) inspectFolder(p *place, name string) error {
	entries, _, err := s.tryList(sibling(name, ""))
	p.learn(entries)
	return err
}

// learn takes the entry for p.path, unless it has a better one.
func (p *place) learn(entries []ftplist.Entry) {
	for _, e := range entries {
		better := !p.isKnown() || p.entry.Target == "" && e.Mode&fs.ModeSymlink != 0
		if better && path.Base(e.Name) == path.Base(p.path) && !e.Mode.IsDir() {
			p.entry = e
		}
	}
}

func (p place) isKnown() bool { return p.entry.Target != "" || p.mode() != 0 }

// mode returns the permissions of the old file, or 0 if none are known.
func (p place) mode() fs.FileMode {
	if !p.entry.Mode.IsRegular() {
		return 0
	}
	return p.entry.Mode.Perm()
}

// differsInGroup reports that the server shows two files to have different groups.
func (p place) differsInGroup(other place) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return differ(p.statGroup, other.statGroup) || differ(p.mlstGroup, other.mlstGroup)
}

// entries reads the listing within a reply to STAT or MLST.
func (r reply) entries() []ftplist.Entry {
	if r.code/100 != 2 {
		return nil
	}
	var lines strings.Builder
	for line := range strings.SplitSeq(r.text, "\n") {
		lines.WriteString(strings.TrimSpace(line) + "\n")
	}
	listing, err := ftplist.Parse(strings.NewReader(lines.String()), time.Now())
	if err != nil {
		return nil
	}
	return listing.Entries
}

// groupField finds the group in a line as ls writes it, or among the facts of MLST.
var groupField = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^\s*-[-rwxst]{9}\S?\s+\d+\s+\S+\s+(\S+)\s+\d+\s|unix\.(?:group|gid)=([^;]+);`)
})

// group reads the group of the one file that a reply to STAT or MLST shows, or returns "".
func (r reply) group() string {
	if match := groupField().FindStringSubmatch(r.text); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// notAnOption guards a path for STAT, which servers read as ls would.
func notAnOption(name string) string {
	if strings.HasPrefix(name, "-") {
		return "./" + name
	}
	return name
}
