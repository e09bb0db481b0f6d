package mockstore

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
)

// Answer gives a fixed reply.
func Answer(code int, body string) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// Redirect sends the request to location.
func Redirect(location string) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Location", location)
		w.WriteHeader(http.StatusTemporaryRedirect)
	}
}

// LoseReply lets the store act, and hangs up.
func LoseReply(_ http.ResponseWriter, r *http.Request, store http.Handler) {
	store.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Corrupt changes a byte on its way to the store.
func Corrupt(w http.ResponseWriter, r *http.Request, store http.Handler) {
	body := Body(r)
	body[0]++
	store.ServeHTTP(w, WithBody(r, body))
}

// CutReply sends half of the body and hangs up. It calls meanwhile once the store has answered.
func CutReply(meanwhile func()) Fault {
	return func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		reply := httptest.NewRecorder()
		store.ServeHTTP(reply, r)
		meanwhile()
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Next(reply.Body.Len() / 2))
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}
