package cli

import (
	"os"
	"runtime"

	"github.com/fetch/fetch/internal/base/filekind"
)

// This file deals with a command that saves files while someone seems to expect their content on stdout.

// checkIdleStdout refuses a line of curl's, whose author certainly waits for the content.
func (a *app) checkIdleStdout() error {
	if err := a.habits.CheckRedirected(); err != nil && a.mayExpectContent() {
		return usage("%s", a.build.reword(err.Error()))
	}
	return nil
}

// noteIdleStdout is for any other line, which may as well be in a script whose output is kept.
func (a *app) noteIdleStdout() {
	if a.mayExpectContent() {
		a.screen.insist(a.build.reword("nothing went to stdout; fetch cat URL writes there, and -O says that a file is meant"))
	}
}

func (a *app) mayExpectContent() bool {
	f := a.flags
	namesFolder := f.given("dir") != "" && a.habits.Doubt() == ""
	hasSavingFlag := f.given(f.namesWhere(func(row *flagRow) bool { return row.is(impliesSaving) })...) != ""
	meansFiles := a.habits.Saves || namesFolder || f.json || hasSavingFlag
	return !meansFiles && isStdoutCaptured()
}

// isStdoutCaptured reports that stdout goes to a file or a program. One that gets stderr too is a log.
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
