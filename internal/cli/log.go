package cli

import (
	"fmt"
	"math"
	"os"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
)

type logJSON struct {
	Time string `json:"time"`
	resultJSON
}

// resultLog is the file of --log, which gets a line of JSON for each result.
type resultLog struct {
	// file is nil without --log, and after a write has failed.
	file    *os.File
	outcome *outcome
}

// openLog opens the file of --log, if any. It runs before any transfer, so that none goes unrecorded.
func (a *app) openLog() (*resultLog, error) {
	log, path := &resultLog{outcome: a.outcome}, a.flags.log
	if path == "" {
		return log, nil
	}
	if path == "-" || isURL(path, a.registry) {
		return nil, usage("--log takes a local path; for stdout, use --json")
	}
	var err error
	if log.file, err = os.OpenFile(expandHome(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err != nil {
		return nil, fault.Local(fmt.Errorf("--log: %w", err))
	}
	return log, nil
}

func (l *resultLog) isOpen() bool { return l.file != nil }

// append adds the result's line in one write, so that runs can share a log. If that fails, it closes the log.
func (l *resultLog) append(result resultJSON) {
	if err := writeJSON(l.file, logJSON{formatTime(time.Now()), result}); err != nil {
		l.outcome.fail(result.Index, fmt.Errorf("--log: %w", err))
		l.close()
	}
}

func (l *resultLog) close() {
	if l.isOpen() {
		l.outcome.fail(math.MaxInt, fault.Local(l.file.Close()))
		l.file = nil
	}
}
