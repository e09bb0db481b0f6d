package ftp

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/format/ftplist"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
)

// remoteFile is a path on the server, and what is known of the file there.
type remoteFile struct {
	path string
	// entry has zero fields for what the server does not show.
	entry ftplist.Entry
	// statGroup and mlstGroup are the file's group, if those commands show it. One may give a name, and the other a number.
	statGroup, mlstGroup string
	exists               bool
	// viaSymlink says that a symlink led to this path.
	viaSymlink bool
	// isMissing says that the server reported the file as missing, and did not just
	// refuse to answer. noRename says that it forbids renaming in this folder.
	isMissing, noRename bool
	// byPath says that the folder cannot be entered, so commands must give the whole path.
	byPath bool
}

// Lookup finds only the symlinks whose targets the server shows. Each call takes a session anew, since it may leave the login folder.
func (u *upload) Lookup(file string) (_ replace.State, next string, err error) {
	// A loop must end at once: pure-ftpd answers ever more slowly after failures.
	if slices.Contains(u.visited, path.Clean(file)) {
		return replace.Unknown, "", replace.ErrSymlinkLoop
	}
	u.target = remoteFile{path: file, viaSymlink: len(u.visited) > 0}
	u.visited = append(u.visited, path.Clean(file))
	if err := u.pool.checkTilde(u.ctx, &u.req.Request, file); err != nil {
		return replace.Unknown, "", err
	}
	err = u.inspectTarget(u.ctx, &u.target)
	u.leadsToFile = u.leadsToFile || u.target.exists
	switch shown := u.target.entry.Target; {
	case err != nil:
	case hasControl(shown), strings.Contains(shown, iac+iac): // a server may or may not double that byte in a reply
		err = fault.New(fault.ErrBlocked, "the target is a link to an unsafe name")
	case shown != "":
		next = u.target.symlinkTarget()
	case u.leadsToFile && !u.target.exists:
		err = fault.New(fs.ErrPermission, "the target is a link to a file that this login cannot name")
	}
	return u.state(), next, err
}

func (u *upload) state() replace.State {
	switch {
	case u.target.exists:
		return replace.Exists
	case u.target.isMissing && !u.account.quirks.hidesFiles.Load():
		return replace.Missing
	}
	return replace.Unknown
}

// inspectTarget fills in p. It enters the folder if it can, since some servers refuse
// or ignore the folder in a path. If it cannot, as in some drop boxes, it uses the path.
func (u *upload) inspectTarget(ctx context.Context, p *remoteFile) error {
	inspect := func(s *session) error {
		name, err := p.enterFolder(s)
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

// enterFolder enters the file's folder unless byPath is set, and returns the argument that then names the file. It makes
// missing folders, except for a symlink's target, which may be relative to a root that the login does not see.
func (p remoteFile) enterFolder(s *session, next ...string) (string, error) {
	if p.byPath {
		return p.path, nil
	}
	return s.enterFolderOf(p.path, !p.viaSymlink, next...)
}

// symlinkTarget returns the path that the symlink leads to. It is not cleaned: after a symlink, ".." is for the server to resolve.
func (p remoteFile) symlinkTarget() string {
	next := p.entry.Target
	if path.IsAbs(next) {
		return next
	}
	folder, _ := path.Split(p.path)
	if folder == "" && strings.HasPrefix(next, "~") { // in a symlink, "~" is no home folder
		folder = "./"
	}
	return argument(folder + next)
}

// inspect fills in p, which the session calls name. MLST may follow a symlink or hide
// its target, so STAT is sent too. The folder is listed only if neither shows the file's mode.
func (s *session) inspect(p *remoteFile, name string) error {
	commands := s.entryCommands(name)
	absent := sibling(name, tempname.New()+"-"+path.Base(name))
	info, err := s.describe(target{path: name}, append(commands, "RNFR "+absent)...)
	if err != nil {
		return err
	}
	shown, err := s.readEntry(p, commands)
	if err != nil {
		return err
	}
	sized := info.Size >= 0
	p.isMissing = errors.Is(info.sizeErr, fs.ErrNotExist) && info.ModTime.IsZero()
	// Some servers deny any command about a missing file, so the denial needs confirming.
	if s.deniesRenaming(absent) {
		p.noRename = p.isMissing
		if sized {
			p.noRename = s.deniesRenaming(name)
		}
	}
	mayBeFolder := shown && !sized // STAT shows what is in a folder
	if mayBeFolder && s.enter(name) == nil {
		return schemes.ErrIsDir
	}
	wasSeen := shown || sized || !info.ModTime.IsZero()
	if wasSeen && !p.isKnown() {
		err = s.inspectFolder(p, name)
	}
	isListedAsFile := p.entry.Name != "" && p.entry.Mode.IsRegular()
	p.exists = sized || isListedAsFile
	return err
}

// entryCommands returns the commands that may show a file's entry.
func (s *session) entryCommands(name string) []string {
	commands := []string{"STAT " + notAnOption(name)}
	if s.account.quirks.mlsd.Load() {
		commands = append(commands, "MLST "+name)
	}
	return commands
}

// readEntry fills in p from the replies to the commands of entryCommands. shown says that one of them had any entry.
func (s *session) readEntry(p *remoteFile, commands []string) (shown bool, err error) {
	for _, command := range commands {
		r, err := s.control.ask(command)
		if err != nil {
			return false, err
		}
		entries := r.entries()
		shown = shown || len(entries) > 0
		if strings.HasPrefix(command, "MLST") {
			entries, p.mlstGroup = slices.DeleteFunc(entries, mayBeSymlink), r.group()
		} else if len(entries) == 1 {
			p.statGroup = r.group()
		}
		p.pickEntry(entries)
	}
	return shown, nil
}

// mayBeSymlink reports an entry with mode 777. ProFTPD's MLST shows a symlink as such a file.
func mayBeSymlink(e ftplist.Entry) bool { return e.Mode == fs.ModePerm }

// inspectFolder looks for p in the listing of its folder, which it enters.
func (s *session) inspectFolder(p *remoteFile, name string) error {
	entries, _, err := s.tryList(sibling(name, ""))
	p.pickEntry(entries)
	return err
}

// pickEntry takes the entry with p's name, unless p already has one that says as much.
func (p *remoteFile) pickEntry(entries []ftplist.Entry) {
	for _, e := range entries {
		isMatch := path.Base(e.Name) == path.Base(p.path) && !e.Mode.IsDir()
		revealsSymlink := p.entry.Target == "" && e.Mode&fs.ModeSymlink != 0
		isBetter := !p.isKnown() || revealsSymlink
		if isMatch && isBetter {
			p.entry = e
		}
	}
}

// isKnown reports that the server has shown a symlink's target or a file's mode.
func (p remoteFile) isKnown() bool { return p.entry.Target != "" || p.mode() != 0 }

// mode returns the permissions of the old file, or 0 if none are known.
func (p remoteFile) mode() fs.FileMode {
	if !p.entry.Mode.IsRegular() {
		return 0
	}
	return p.entry.Mode.Perm()
}

// differsInGroup reports that the server shows two files to have different groups.
func (p remoteFile) differsInGroup(other remoteFile) bool {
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
var groupField = lazyregexp.New(`(?im)^\s*-[-rwxst]{9}\S?\s+\d+\s+\S+\s+(\S+)\s+\d+\s|unix\.(?:group|gid)=([^;]+);`)

// group reads the group of the one file that a reply to STAT or MLST shows, or returns "".
func (r reply) group() string {
	if match := groupField().FindStringSubmatch(r.text); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// notAnOption puts "./" before a name that starts with "-", since servers read STAT's argument as ls would.
func notAnOption(name string) string {
	if strings.HasPrefix(name, "-") {
		return "./" + name
	}
	return name
}
