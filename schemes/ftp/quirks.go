package ftp

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fetch/fetch/internal/wire/replace"
)

// What is known of EPSV on a server.
const (
	epsvUntried int32 = iota
	epsvWorks
	epsvDead
)

// quirks is what a server has shown of itself, shared by all its sessions.
type quirks struct {
	// From FEAT.
	mlsd, mfmt, utf8, pret atomic.Bool

	// Some firewalls and embedded servers read one command from each packet.
	serial, pipelines atomic.Bool
	// Behind some NATs, EPSV is answered but its port is never forwarded.
	epsv atomic.Int32
	// noEarlyPort says that an early EPSV may have upset the server.
	noEarlyPort atomic.Bool
	// telnet is how the server reads the byte 255, as telnet.go has found.
	telnet atomic.Int32
	// Commands that were refused.
	noREST, noMLSD, noHidden, noDating atomic.Bool

	// Some servers take only the names in the current folder: bareNames in
	// commands about files, and bareFolders in CWD.
	bareNames, bareFolders atomic.Bool
	// tookPath holds the verbs that have worked with a path.
	tookPath set
	// putOff holds the paths whose last attempt was refused for now, and
	// putsOffSize says that even SIZE was refused so.
	putOff      set
	putsOffSize atomic.Bool

	// hidesFiles says that SIZE denied a file that had just been stored.
	hidesFiles atomic.Bool
	// uploads holds what failed uploads have learned.
	uploads replace.History
}

// set is safe for concurrent use.
type set struct{ members sync.Map }

func (s *set) add(member string)    { s.members.Store(member, true) }
func (s *set) remove(member string) { s.members.Delete(member) }

func (s *set) has(member string) bool {
	_, found := s.members.Load(member)
	return found
}

// restProbe shows whether a server has ranges, which FEAT often does not say.
const restProbe = "REST 0"

func (q *quirks) learn(command string, r reply) {
	switch refused := r.code/100 == 5; {
	case command == "FEAT":
		q.learnFeatures(r)
	case command == "EPSV" && refused:
		q.epsv.CompareAndSwap(epsvUntried, epsvDead)
	case strings.HasPrefix(command, "REST ") && refused && r.code != 554: // 554 is about the offset
		q.noREST.Store(true)
	case strings.HasPrefix(command, "SIZE ") && putsOffFile(r.code):
		q.putsOffSize.Store(true)
	case r.code < 400:
		if verb, path, _ := strings.Cut(command, " "); hasFolder(path) && path != "/" {
			q.tookPath.add(verb)
		}
	}
}

// learnFeatures reads FEAT's reply in any case, with or without "211-" prefixes.
func (q *quirks) learnFeatures(feat reply) {
	for line := range strings.Lines(strings.ToUpper(feat.text)) {
		switch name, _, _ := strings.Cut(strings.TrimSpace(line), " "); name {
		case "MLST", "MLSD":
			q.mlsd.Store(true)
		case "MFMT":
			q.mfmt.Store(true)
		case "UTF8":
			q.utf8.Store(true)
		case "PRET":
			q.pret.Store(true)
		}
	}
}
