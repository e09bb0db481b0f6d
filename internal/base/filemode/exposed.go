package filemode

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Obstacle is what keeps a server from making a file private. It completes "the server ...".
type Obstacle string

// The obstacles.
const (
	NoModes       Obstacle = "sets no modes"
	NoOverwriting Obstacle = "allows neither overwriting a file nor a private temporary folder"
)

// ReplacementError returns the error for refusing to replace a private file, which has the mode old.
func ReplacementError(old fs.FileMode, obstacle Obstacle) error {
	return &schemes.StatusError{
		Kind: fs.ErrPermission,
		Message: fmt.Sprintf("the file is private (mode %03o), and others could read its replacement, since the server %s; "+
			"change that on the server or, if others may read the file, remove it first", old.Perm(), obstacle),
	}
}

// WarnExposed logs that others can read the new file or folder at u, though they cannot read its source.
func WarnExposed(ctx context.Context, logger *slog.Logger, u *uri.URL) {
	logger.WarnContext(ctx, "the source is private, but the server "+string(NoModes), "url", u.Redacted())
}
