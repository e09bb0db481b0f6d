package sftp

import (
	"cmp"
	"sync"
)

// worksInOrder reports a server that finishes each request before it starts the next, so that one need not wait
// for the reply to another. OpenSSH does. The extension tells its own SFTP server from another that its sshd runs.
func (s *session) worksInOrder() bool {
	_, ok := s.client.HasExtension("lsetstat@openssh.com")
	return ok && s.conn.isOpenSSH
}

// overlap has the server do the steps in order, and returns the first error. If the server works in order, their first
// requests share a round trip, so a step must be harmless after an earlier one has failed. Otherwise an error ends them.
func (s *session) overlap(steps ...func() error) error {
	if !s.worksInOrder() {
		return inTurn(steps...)
	}
	var running sync.WaitGroup
	errs := make([]error, len(steps))
	for i, step := range steps {
		running.Add(1)
		s.requests.startInOrder(func() {
			defer running.Done()
			errs[i] = step()
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}

// inTurn calls the steps one after another, until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
