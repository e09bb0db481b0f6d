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

// openLog fails before any transfer, so that none goes unrecorded.
func (a *app) openLog() error {
	f := a.flags
	if f.log == "" {
		return nil
	}
	if f.log == "-" || isURL(f.log, a.registry) {
		return usage("--log takes a local path; for stdout, use --json")
	}
	f.log = expandHome(f.log)
	log, err := os.OpenFile(f.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return fault.Local(fmt.Errorf("--log: %w", err))
	}
	a.log = log
	return nil
}

// record appends the line in one write, so that runs can share a log.
func (a *app) record(result resultJSON) {
	if a.log == nil {
		return
	}
	if err := writeJSON(a.log, logJSON{formatTime(time.Now()), result}); err != nil {
		a.fail(result.Index, fmt.Errorf("--log: %w", err))
		a.closeLog()
	}
}

func (a *app) closeLog() {
	if a.log != nil {
		a.fail(math.MaxInt, fault.Local(a.log.Close()))
		a.log = nil
	}
}
