//go:build !windows

package sftp

import (
	"cmp"
	"os"
	"os/exec"
)

// shellCommand runs a line as ssh does: the user's shell gives way to it.
func shellCommand(line string) *exec.Cmd {
	return exec.Command(cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", "exec "+line)
}
