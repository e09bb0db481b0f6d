package resource

import "context"

// HasChecksum reports that a checksum is verified at the end.
func (r *Reader) HasChecksum() bool { return r.source.HasChecksum }

// CanReopen reports that r reads a whole resource of known size, whose version
// can be proved, and that no checksum needs all its bytes.
func (r *Reader) CanReopen() bool {
	if r.first == nil {
		return false
	}
	isWhole := r.options.Offset == 0 && r.options.End == 0 && r.Length >= 0
	return isWhole && r.first.Stamp.Provable() && !r.HasChecksum()
}

// Reopen reads the same version from offset, or fails. r may have been closed.
func (r *Reader) Reopen(ctx context.Context, offset int64) (*Reader, error) {
	options := r.options
	options.Offset, options.pin = offset, &r.first.Stamp
	return Open(ctx, r.source.Fork(), options)
}
