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

func readErrorBody(resp *http.Response, patience time.Duration) []byte {
	defer resp.Body.Close()
	timer := time.AfterFunc(patience, func() { resp.Body.Close() })
	defer timer.Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, errorBodyLimit)) // the status stands without it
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
