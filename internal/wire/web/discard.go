package web

import (
	"io"
	"net/http"
	"time"
)

const (
	// An unwanted body is read, to keep its connection, only within these bounds.
	drainLimit = 64 << 10
	drainTime  = 250 * time.Millisecond

	// [Message.ReadError] and the caller get as much of a refusal as comes within these bounds.
	errorBodyLimit = 64 << 10
	errorBodyTime  = 2 * time.Second
)

// readErrorBody returns the start of a refusal's body, as far as it comes within the timeout, and closes that.
func readErrorBody(resp *http.Response, timeout time.Duration) []byte {
	defer resp.Body.Close()
	timer := time.AfterFunc(timeout, func() { resp.Body.Close() })
	defer timer.Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, errorBodyLimit)) // the status is enough without it
	return body
}

// Discard closes an unwanted body, and keeps its connection if that is cheap.
func Discard(resp *http.Response) {
	if resp.ContentLength <= drainLimit {
		timer := time.AfterFunc(drainTime, func() { resp.Body.Close() })
		_, _ = io.CopyN(io.Discard, resp.Body, drainLimit)
		timer.Stop()
	}
	resp.Body.Close()
}
