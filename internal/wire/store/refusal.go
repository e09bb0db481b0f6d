package store

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// Reason is the error code and message in a store's response. Either may be empty.
type Reason struct{ Code, Message string }

// ReadXMLReason reads the code and message alone, since the rest may quote the signed request.
func ReadXMLReason(body []byte) (reason Reason) {
	_ = xml.Unmarshal(body, &reason) // the status stands without it
	return reason
}

// Meaning is what a store's code says beyond the status.
type Meaning struct {
	// Kind, if not nil, overrides the kind that the status implies.
	Kind error
	// Transient asks for another attempt.
	Transient bool
	Advice    string
}

// ErrUnavailable is the kind of a refusal that no retry or login would fix, such as for an archived object.
var ErrUnavailable = errors.New("unavailable")

// Refusal is what is known of a status other than success.
type Refusal struct {
	// Standard is the error that the status alone would give.
	Standard error
	Reason   Reason
	Meaning  Meaning
	Login    Login
	// Pinned says that the request was for one version only.
	Pinned bool
}

// Err returns the error for the refusal, with the store's reason and any advice in its message.
func (r Refusal) Err() error {
	standard, ok := errors.AsType[*schemes.StatusError](r.Standard)
	if !ok {
		return r.Standard
	}
	status := *standard
	status.Message += r.Reason.suffix()
	switch {
	case r.Pinned && status.Code == http.StatusPreconditionFailed:
		return fault.New(schemes.ErrChanged, "the object was replaced while it was being read")
	case r.Meaning.Kind != nil:
		status.Kind = r.Meaning.Kind
	}
	if r.Meaning.Advice != "" {
		status.Message += "; " + r.Meaning.Advice
	}
	transient, isTransient := errors.AsType[*schemes.TransientError](r.Standard)
	switch {
	case errors.Is(status.Kind, fs.ErrPermission):
		status.Message += "; " + r.Login.describe()
		return r.Login.mark(&status)
	case isTransient && r.Meaning.Kind == nil:
		return &schemes.TransientError{Err: &status, RetryAfter: transient.RetryAfter, Busy: transient.Busy}
	case r.Meaning.Transient:
		return &schemes.TransientError{Err: &status}
	}
	return &status
}

func (r Reason) suffix() (text string) {
	message, _, _ := strings.Cut(r.Message, "\n") // Azure adds an id and the time
	for _, part := range []string{r.Code, strings.TrimRight(message, ". \r")} {
		if part != "" {
			text += fmt.Sprintf(": %.400s", part)
		}
	}
	return text
}
