package sftp

import (
	"cmp"
	"os"
	"os/exec"
	"syscall"
)

// shellCommand passes the line whole, as cmd.exe does not read Go's quoting.
func shellCommand(line string) *exec.Cmd {
	command := exec.Command(cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`}
	return command
}
