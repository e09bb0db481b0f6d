package http

import "github.com/fetch/fetch/schemes"

// maxMisses is how often a server is asked in vain about folders that GET does not
// show. Once is too few, since WebDAV may serve only a part of a site.
const maxMisses = 4

// account is a server as one user sees it.
type account struct{ origin, user string }

// ways is what an account has shown of its ways to list and to store.
type ways struct {
	speaksDAV, isBucket bool
	// knowsMove says that the server has told whether it can move a file.
	knowsMove, canMove bool
	// wasListedAnonymously says that a listing went without the stored login, and that a warning has said so.
	wasListedAnonymously bool
	// misses counts the tries of WebDAV, or of a bucket's listing, that found neither.
	misses int
}

func accountOf(req *schemes.Request) account { return account{req.URL.Origin(), req.Credential.User} }

func (h *handler) known(req *schemes.Request) ways { return h.servers.Get(accountOf(req)) }

func (h *handler) learn(req *schemes.Request, lesson func(*ways)) {
	h.servers.Update(accountOf(req), func(w ways) ways {
		lesson(&w)
		return w
	})
}

func (w *ways) noteDAV()    { w.speaksDAV = true }
func (w *ways) noteBucket() { w.isBucket = true }
func (w *ways) noteMiss()   { w.misses++ }

// isWorthAsking is for a question that could only improve on an answer.
func (w ways) isWorthAsking() bool { return w.speaksDAV || w.misses == 0 }

// isWorthAskingAgain is for one that could turn a failure into a success.
func (w ways) isWorthAskingAgain() bool { return w.speaksDAV || w.misses < maxMisses }
