package integration

// hasProcesses says that the test binary can stand in for the command.
const hasProcesses = true

var commandLine = shell
