//go:build !linux

package integration

import (
	"os/exec"
	"testing"
)

// hasProcesses says that the test binary can stand in for the command.
const hasProcesses = false

var commandLine func(t *testing.T, dir, line string) *exec.Cmd
