package web

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
)

func TestHowLongARefusalAsksToWait(t *testing.T) {
	const date = "Sun, 13 Sep 2020 12:26:40 GMT" // 1600000000
	for fields, want := range map[string]time.Duration{
		"Retry-After: 7|RateLimit-Reset: 9":                      7 * time.Second,
		`RateLimit: "burst";r=3;t=60, "day";r=0;t=9`:             9 * time.Second,
		"RateLimit: limit=5, remaining=0, reset=9":               9 * time.Second,
		"RateLimit-Reset: 9":                                     9 * time.Second,
		"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1600000009": 9 * time.Second,
		"X-Rate-Limit-Reset: 1600000009000":                      9 * time.Second,
		"X-RateLimit-Reset-After: 1.5":                           1500 * time.Millisecond,
		"X-RateLimit-Remaining: 4|X-RateLimit-Reset: 9":          0,
		"X-RateLimit-Reset: 1500000000":                          0,
		"RateLimit-Reset: NaN":                                   0,
	} {
		header := http.Header{"Date": {date}}
		for field := range strings.SplitSeq(fields, "|") {
			name, value, _ := strings.Cut(field, ": ")
			header.Add(name, value)
		}
		got := requestedWait(&http.Response{StatusCode: http.StatusTooManyRequests, Header: header})
		if got != want {
			t.Errorf("%s: got %s; want %s", fields, got, want)
		}
	}
}

func TestForbiddenWithRetryAfterIsAWait(t *testing.T) {
	err := statusError(&http.Response{StatusCode: http.StatusForbidden, Header: http.Header{"Retry-After": {"9"}}, Request: new(http.Request)}, nil)
	if !fault.IsTransient(err) {
		t.Errorf("got %v", err)
	}
}

func TestForbiddenIsFinalUnlessAQuotaIsUsedUp(t *testing.T) {
	for remaining, want := range map[string]bool{"0": true, "1": false, "": false} {
		header := http.Header{"X-Ratelimit-Remaining": {remaining}, "X-Ratelimit-Reset": {"9"}}
		err := statusError(&http.Response{StatusCode: http.StatusForbidden, Header: header, Request: new(http.Request)}, nil)
		if fault.IsTransient(err) != want {
			t.Errorf("with %q left: got %v", remaining, err)
		}
	}
}

func TestWhichStatusesAreRetried(t *testing.T) {
	for want, codes := range map[bool][]int{
		true:  {408, 429, 500, 502, 503, 504, 599},
		false: {0, 304, 400, 403, 404, 501, 505, 507, 511, 600, 999},
	} {
		for _, code := range codes {
			if err := statusError(&http.Response{StatusCode: code, Request: new(http.Request)}, nil); fault.IsTransient(err) != want {
				t.Errorf("%d: got %#v", code, err)
			}
		}
	}
}
