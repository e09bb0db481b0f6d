package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// recordDelay is usually enough for a download to write its first record.
const recordDelay = 250 * time.Millisecond

// killableProcess is the command, saving the same file as the trial's other calls.
type killableProcess struct {
	*downloads
	cmd    *exec.Cmd
	output strings.Builder
	// A read that passes killAt is held for delay, and then the process is killed.
	killAt int
	delay  time.Duration
	// wait may be called again.
	wait func() outcome
}

func (d *downloads) prepareProcess() *killableProcess {
	home := testfile.Tree{"ca.pem": string(testcert.Get().CertPEM)}.Write(d, d.TempDir())
	must(d, os.Symlink(d.site.sshDir, filepath.Join(home, ".ssh")))
	line := fmt.Sprintf(`exec fetch --cacert "$HOME/ca.pem" --retries %d --stall-timeout %v --connections %d -o f %s`,
		pick(d.trial, 0, 1), d.timeout, pick(d.trial, 1, 4), d.url)
	p := &killableProcess{downloads: d, cmd: commandLine(d.T, filepath.Dir(d.target.path), line)}
	p.cmd.Env = append(p.cmd.Env, "HOME="+home)
	p.cmd.Env = append(p.cmd.Env, d.bucketVariables()...)
	p.cmd.Stderr = &p.output
	size := d.target.source.size
	p.killAt, p.delay = d.random.IntN(size+size/2), pick(d.trial, 0, recordDelay)
	p.wait = sync.OnceValue(p.awaitEnd)
	return p
}

func (p *killableProcess) start() {
	err := p.cmd.Start()
	if err != nil {
		p.Error(err)
		return
	}
	kill := sync.OnceFunc(func() {
		time.Sleep(p.delay)
		_ = p.cmd.Process.Kill() // it may have ended
	})
	p.target.source.watchReads(func(end int) {
		if end > p.killAt {
			kill()
		}
	})
}

func (p *killableProcess) isStarted() bool { return p.cmd.Process != nil }

func (p *killableProcess) awaitEnd() outcome {
	err := p.cmd.Wait()
	p.target.source.watchReads(nil)
	const killed, usageOrPanic = -1, 2
	switch p.cmd.ProcessState.ExitCode() {
	case killed:
		p.seen.note(realKill)
		return outcomeUnknown
	case usageOrPanic:
		p.Error(p.report())
	}
	p.noteOutcome("the command", err)
	return outcomeOf(err)
}

func (p *killableProcess) report() string {
	return fmt.Sprintf("the command ended with %v and %q", p.cmd.ProcessState, p.output.String())
}
