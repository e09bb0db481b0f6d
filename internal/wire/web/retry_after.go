package web

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A reset value above these is a Unix time, in seconds or milliseconds, and not a duration.
const (
	epochSeconds      = 1e9
	epochMilliseconds = 1e12
)

// requestedWait returns how long a response asks the client to wait, by Retry-After or a rate limit, or 0.
func requestedWait(resp *http.Response) time.Duration {
	wait := retryAfter(resp.Header)
	if wait > 0 {
		return wait
	}
	return rateLimitWait(resp)
}

// retryAfter parses Retry-After. go-retryablehttp's backoff is not used for that: it reads the field only on 429
// and 503, knows one form of date, trusts the local clock, and overflows.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	// On overflow ParseUint gives the largest value, which is too long to wait in any case.
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	return timeUntil(at, header)
}

// timeUntil returns the time that is left until at, by the server's clock if the header has a Date.
func timeUntil(at time.Time, header http.Header) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(at.Sub(now).Round(time.Millisecond), 0)
}

// quota is one rate limit, as the text of the server's fields.
type quota struct{ remaining, reset string }

// rateLimitWait returns the time until every quota that is used up has been renewed.
func rateLimitWait(resp *http.Response) (wait time.Duration) {
	for _, q := range quotas(resp.Header) {
		isUsedUp := q.remaining == "0" || q.remaining == "" && resp.StatusCode == http.StatusTooManyRequests
		if isUsedUp {
			wait = max(wait, untilReset(q.reset, resp.Header))
		}
	}
	return wait
}

// quotas returns the rate limits in a header, in the forms of each IETF draft and the older X- fields.
func quotas(header http.Header) (all []quota) {
	for _, prefix := range []string{"RateLimit-", "X-RateLimit-", "X-Rate-Limit-"} {
		all = append(all, quota{header.Get(prefix + "Remaining"), cmp.Or(header.Get(prefix+"Reset-After"), header.Get(prefix+"Reset"))})
	}
	// The field is either `"name";r=0;t=9, ...` or `limit=5, remaining=0, reset=9`.
	var single quota
	for item := range strings.SplitSeq(strings.Join(header.Values("RateLimit"), ","), ",") {
		params := map[string]string{}
		for param := range strings.SplitSeq(item, ";") {
			name, value, _ := strings.Cut(strings.TrimSpace(param), "=")
			params[name] = value
		}
		all = append(all, quota{params["r"], params["t"]})
		single = quota{cmp.Or(single.remaining, params["remaining"]), cmp.Or(single.reset, params["reset"])}
	}
	return append(all, single)
}

// untilReset converts a quota's reset value into a wait.
func untilReset(text string, header http.Header) time.Duration {
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil, !(number > 0):
		return 0
	case number < epochSeconds:
		return time.Duration(number * float64(time.Second))
	case number < epochMilliseconds:
		number *= 1000
	}
	return timeUntil(time.UnixMilli(int64(min(number, 1000*epochMilliseconds))), header)
}
