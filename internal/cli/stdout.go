package cli

import (
	"os"
	"runtime"

	"github.com/fetch/fetch/internal/base/filekind"
)

// This file detects a command that saves files while its user seems to expect their content on stdout.

// checkUnusedStdout refuses a command line from curl whose stdout is captured, since its author expects the content there.
func (a *app) checkUnusedStdout() error {
	if err := a.curlLine.CheckRedirected(); err != nil && a.mayExpectContent() {
		return usage("%s", a.build.insertName(err.Error()))
	}
	return nil
}

// warnUnusedStdout warns that nothing went to a captured stdout. It is no error,
// since the command may be in a script whose output is kept.
func (a *app) warnUnusedStdout() {
	if a.mayExpectContent() {
		a.screen.alwaysWarn(a.build.insertName("nothing went to stdout; fetch cat URL writes there, and -O says that a file is meant"))
	}
}

// mayExpectContent reports whether stdout is captured, and no flag shows that the user means to save files.
func (a *app) mayExpectContent() bool {
	f := a.flags
	namesFolder := f.given("dir") != "" && a.curlLine.Warning() == ""
	hasSavingFlag := f.given(f.namesWhere(func(row *flagRow) bool { return row.is(impliesSaving) })...) != ""
	meansFiles := a.curlLine.Saves || namesFolder || f.json || hasSavingFlag
	return !meansFiles && isStdoutCaptured()
}

// isStdoutCaptured reports whether stdout goes to a file or a program. One that also gets stderr is a log, and does not count.
func isStdoutCaptured() bool {
	out, err := os.Stdout.Stat()
	if err != nil || out.Mode()&os.ModeDevice != 0 {
		return false
	}
	messages, err := os.Stderr.Stat()
	// Windows gives pipes no identity, so any two would pass for one.
	canCompare := runtime.GOOS != "windows" || filekind.IsFile(out)
	isLog := err == nil && canCompare && os.SameFile(out, messages)
	return !isLog
}
