package curlflags

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
)

// This file is for the commands that overwrite and delete. Their users come from rsync, rclone and the
// AWS CLI, so a flag that means something else there must not pass as curl's or wget's.

// otherMeanings says what those programs do with the flags that [table] would take. Their other flags
// that it takes mean the same here: -4, -6, -V, --timeout, --ignore-case and --no-check-certificate.
var otherMeanings = map[string]string{
	"-A":         "in rsync it copies ACLs, which fetch does not; for curl's, write --user-agent",
	"-C":         "in rsync it leaves out CVS files; use --exclude",
	"-L":         "in rsync and rclone it follows links to folders, which fetch does not; redirects are followed anyway",
	"-N":         "in rsync it keeps creation times, which fetch does not",
	"-O":         "in rsync it leaves out the times of folders, which fetch never copies",
	"-P":         "in rsync and rclone it shows progress, which fetch does anyway",
	"-R":         "in rsync it keeps the source's whole path; name that folder in the target",
	"-S":         "in rsync it makes sparse files, which fetch does not",
	"-X":         "in rsync it copies extended attributes, which fetch does not",
	"-c":         "in rsync and rclone it compares checksums; fetch sync --check reads every file, and the next sync repairs what it finds",
	"-f":         "in rsync and rclone it gives a filter; use --include and --exclude",
	"-g":         "in rsync it keeps groups, which fetch does not",
	"-k":         "in rsync it follows links to folders, which fetch does not; for curl's, write --insecure",
	"-s":         "in rsync it protects arguments from a shell; for curl's, write -q",
	"-t":         "in rsync it keeps times, which fetch does anyway; for wget's, write --retries",
	"-x":         "in rsync and rclone it stays on one file system, which fetch does not; for curl's, write --proxy",
	"--progress": "in rsync and rclone it takes no value, and fetch shows progress anyway",
}

// refuseOtherMeaning refuses, in a command that writes, a flag that means something else in rsync or rclone.
func (t *translator) refuseOtherMeaning(flag string) error {
	if meaning, isAmbiguous := otherMeanings[flag]; isAmbiguous && t.writes {
		return fault.Invalid("%s is not taken by this command: %s", flag, meaning)
	}
	return nil
}

// checkOwnLetter refuses one of our letters where it is written as rsync's. rest is the letters that follow it.
func (t *translator) checkOwnLetter(name, rest string) error {
	if !t.writes {
		return nil
	}
	value := cmp.Or(rest, t.next())
	_, pathErr := os.Lstat(value)
	isFlagOrOperand := strings.HasPrefix(value, "-") || strings.Contains(value, "://") || pathErr == nil
	isMoreLetters := rest != "" && !strings.Contains(rest, ":")
	switch {
	case name == "user" && (isFlagOrOperand || isMoreLetters):
		return fault.Invalid("in rsync and rclone -u skips newer files, which fetch does not; for a login, write --user")
	case name == "header" && !strings.ContainsAny(value, ":;@"):
		return fault.Invalid("in rsync -H keeps hard links, which fetch does not; a header is written -H 'NAME: VALUE'")
	case name == "help" && t.hasOperands():
		return fault.Invalid("in rsync -h shortens numbers, which fetch does anyway; for help, write --help")
	}
	return nil
}

// hasOperands reports whether the line has more than a command's name and flags.
func (t *translator) hasOperands() bool {
	const longestCommand = 2 // as in "cache prune"
	words := 0
	for _, arg := range slices.Concat(t.Args, t.rest) {
		if !strings.HasPrefix(arg, "-") {
			words++
		}
	}
	return words > longestCommand
}
