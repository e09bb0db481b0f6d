package ftp

import "time"

// When a session downloads a file after another, or after a listing, it sends EPSV for the next file as soon
// as the last byte of one arrives. This "early port" then comes with the transfer's final
// reply, and SIZE and MDTM go out while it is dialled. That saves one round trip in four.

// earlyPortMaxAge is how long an early port is used. Servers and firewalls keep one open for far longer.
const earlyPortMaxAge = time.Second

// askPortEarly sends the early EPSV, if the server is known to cope. Call it only once a file's data has ended:
// before that, some servers would abort the transfer. It does nothing with TLS, where they may not have finished
// even then.
func (s *session) askPortEarly() {
	q := &s.account.quirks
	s.transfers++
	pipelinesEPSV := q.pipelines.Load() && q.epsv.Load() == epsvWorks
	isRuledOut := s.tls != nil || q.pret.Load() || q.noEarlyPort.Load()
	isSafe := pipelinesEPSV && !isRuledOut
	if isSafe && s.transfers > 1 {
		s.control.sendAhead("EPSV")
		s.portAskedAt = time.Now()
	}
}

func (s *session) hasEarlyPort() bool {
	return len(s.control.ahead) == 1 && s.control.ahead[0] == "EPSV"
}

// dropStalePort discards an early port that is too old to be used.
func (s *session) dropStalePort() {
	if s.hasEarlyPort() && time.Since(s.portAskedAt) > earlyPortMaxAge {
		_, _ = s.control.ask("EPSV") // control.err keeps any failure
	}
}

// startOnEarlyPort starts the download of a whole file on the early port, and describes the file.
func (s *session) startOnEarlyPort(t target) (info description, err error) {
	info.Size = -1
	s.control.sendAhead(describeCommands(t)...)
	s.afterDataDial = func() { info, _ = s.readDescription(t) } // a lost connection shows at RETR
	err = s.startRETR(t.path, 0)
	s.afterDataDial = nil
	s.unusable = s.unusable || len(s.control.ahead) > 0 // a later call would take those replies for its own
	refusesFile := isRefusal(err) && s.control.command == "RETR "+t.path
	if err != nil && !refusesFile {
		s.account.quirks.noEarlyPort.Store(true)
	}
	return info, err
}
