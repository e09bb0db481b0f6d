package ftp

import "time"

// In a run of files, a session asks for the next port as soon as a file's last byte is
// there. The answer then comes with the server's verdict, and SIZE and MDTM go out while
// the port is dialled. That saves one round trip in four.

// earlyPortLife is far less than the time for which servers and firewalls keep a port open.
const earlyPortLife = time.Second

// askPortEarly is for the moment when a file's data has ended. Sooner, some servers would
// abort the transfer, and with TLS they may not have finished even now.
func (s *session) askPortEarly() {
	q := &s.account.quirks
	s.filesRead++
	isProven := q.pipelines.Load() && q.epsv.Load() == epsvWorks
	if s.filesRead > 1 && s.tls == nil && isProven && !q.pret.Load() && !q.noEarlyPort.Load() {
		s.control.sendAhead("EPSV")
		s.portAskedAt = time.Now()
	}
}

func (s *session) hasEarlyPort() bool {
	return len(s.control.ahead) == 1 && s.control.ahead[0] == "EPSV"
}

func (s *session) dropStalePort() {
	if s.hasEarlyPort() && time.Since(s.portAskedAt) > earlyPortLife {
		_, _ = s.control.ask("EPSV") // control.err keeps any failure
	}
}

// startOnEarlyPort starts a file from its beginning.
func (s *session) startOnEarlyPort(t target) (info description, err error) {
	info.Size = -1
	s.control.sendAhead(describing(t)...)
	s.dialled = func() { info, _ = s.readDescription(t) } // RETR meets any failure
	err = s.startRETR(t.path, 0)
	s.dialled = nil
	s.spent = s.spent || len(s.control.ahead) > 0 // a later call would take those replies for new
	refusesFile := isRefusal(err) && s.control.command == "RETR "+t.path
	if err != nil && !refusesFile {
		s.account.quirks.noEarlyPort.Store(true)
	}
	return info, err
}
