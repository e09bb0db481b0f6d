// Package filekind reports what a local file is: an ordinary file, a folder, or a stream.
//
// On Windows, Go marks every reparse point but a symlink as [fs.ModeIrregular]. That
// covers the ordinary files and folders of OneDrive and other cloud drives, so
// [fs.FileMode.IsRegular] is the wrong question to ask of a local file.
package filekind

import "io/fs"

// Mode returns info's mode, without [fs.ModeIrregular] for an ordinary file or folder.
// A junction keeps it: that leads to a folder elsewhere, and is neither.
func Mode(info fs.FileInfo) fs.FileMode {
	mode := info.Mode()
	if isJunction := !mode.IsDir() && hasFolderAttribute(info); isJunction {
		return mode
	}
	return mode &^ fs.ModeIrregular
}

// IsFile reports an ordinary file: one with a size, which can be read again and replaced.
func IsFile(info fs.FileInfo) bool { return Mode(info).IsRegular() }

// IsStream reports a device, a pipe or a socket.
func IsStream(info fs.FileInfo) bool {
	return info.Mode()&(fs.ModeDevice|fs.ModeNamedPipe|fs.ModeSocket) != 0
}
