package download

import (
	"context"
	"io/fs"
	"os"

	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/internal/origin"
	"github.com/fetch/fetch/internal/partfile"
	"github.com/fetch/fetch/internal/version"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/file"
)

// IfExists says what to do about an existing target. The values are the public ones.
type IfExists int

// The choices.
const (
	Update IfExists = iota
	Skip
	Overwrite
	Rename
	Fail
)

// judgeExisting returns the download's status if the existing file is to stay,
// and no status if it is to be replaced.
func (d *download) judgeExisting(ctx context.Context) (Status, error) {
	path := d.Folder.Join(d.Name)
	switch {
	case d.IfExists == Rename:
		return "", partfile.ErrRaced
	case d.isOwnSource():
		return "", fault.New(fault.ErrBlocked, "%s is the source itself; choose another target with -o or -d", path)
	case d.IfExists == Skip:
		return Skipped, nil
	case d.old.IsDir():
		return "", fault.New(fs.ErrExist, "%s is a folder; choose another name with -o, or save into it with -d", path)
	case d.IfExists == Fail:
		return "", fault.New(fs.ErrExist, "%s exists, and --if-exists is fail", path)
	case d.IfExists == Overwrite:
		return "", nil
	}
	var current, ours bool
	if d.old.Mode().IsRegular() {
		var err error
		if current, ours, err = d.compare(ctx); err != nil {
			return "", err
		}
	}
	switch {
	case current:
		return Unchanged, nil
	case ours, d.Named, !d.Checksum.IsZero():
		return "", nil
	}
	return "", fault.New(fs.ErrExist, "%s exists and is not this URL's file; choose with --if-exists overwrite, rename or skip", path)
}

// compare reports whether the existing file is the source's present version,
// and whether it is an untouched earlier download of the same source.
func (d *download) compare(ctx context.Context) (current, ours bool, err error) {
	existing, err := d.Folder.Open(d.Name)
	if err != nil {
		return false, false, err
	}
	defer existing.Close()
	if !d.Checksum.IsZero() {
		h := newHasher(d.Checksum, existing)
		if err := h.catchUp(ctx, d.old.Size()); err != nil {
			return false, false, err
		}
		return h.verify() == nil, false, nil
	}
	noted, known := origin.Read(existing)
	ours = known && noted.Source == d.key && noted.Untouched(d.old)
	if known && !ours {
		return false, false, nil
	}
	matches := func(info schemes.Info) bool {
		if ours {
			return noted.Resembles(version.Of(info))
		}
		return !d.partial() && info.Size == d.old.Size() && origin.SameTime(d.old.ModTime(), info.ModTime)
	}
	if d.opened != nil {
		return matches(d.opened.Info), ours, nil
	}
	// A listing has no tag, so it cannot speak for a version that has one.
	if d.Listed != nil && !d.Listed.Approximate && (noted.Version.Tag == "" || d.Listed.Version != "") && matches(*d.Listed) {
		return true, ours, nil
	}
	info, err := d.Source.Stat(ctx)
	if err != nil {
		return false, false, err
	}
	return matches(info), ours, d.checkIsFile(info)
}

func (d *download) isOwnSource() bool {
	if d.Source.URL.Scheme() != "file" {
		return false
	}
	path, _ := file.Path(d.Source.URL)
	source, sourceErr := os.Stat(path)
	target, targetErr := os.Stat(d.Folder.Join(d.Name))
	return sourceErr == nil && targetErr == nil && os.SameFile(source, target)
}
