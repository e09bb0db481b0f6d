//go:build !windows

package sftp

import (
	"cmp"
	"context"
	"os"
	"os/exec"
)

// giveWay makes the shell give way to a command, so that ending one ends the other.
const giveWay = "exec "

func systemDir() string { return "/etc/ssh" }

// shellCommand runs a line as ssh does, in the user's shell.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	return exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", line)
}
