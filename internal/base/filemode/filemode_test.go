package filemode

import (
	"io/fs"
	"testing"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func TestOfCopy(t *testing.T) {
	for _, c := range []struct {
		url                  string
		opened, listed, want fs.FileMode
	}{
		{"file:///f", 0o755 | fs.ModeSetuid, 0, 0o755},
		{"file:///f", 0o040, 0, 0o440},
		{"file:///dev/stdin", 0o600 | fs.ModeNamedPipe, 0, 0o666},
		{"sftp://host/f", 0, 0, 0o666},
		{"sftp://host/f", 0o755, 0o600, 0o700},
		{"ftp://host/f", 0, 0o777, 0o666},
		{"ftp://host/f", 0, 0o444, 0o666},
		{"ftp://host/f", 0, 0o400, 0o600},
		{"ftp://host/f", 0, 0o750, 0o660},
		{"own://host/f", 0o444, 0, 0o666},
		{"own://host/f", 0o600, 0, 0o600},
	} {
		u, _ := uri.Parse(c.url)
		if got := OfCopy(u, c.opened, &schemes.Info{Mode: c.listed}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestForOtherGroup(t *testing.T) {
	for mode, want := range map[fs.FileMode]fs.FileMode{0o640: 0o600, 0o604: 0o600, 0o664: 0o644, 0o755: 0o755} {
		if got := ForOtherGroup(mode); got != want {
			t.Errorf("%v became %v; want %v", mode, got, want)
		}
	}
}
