package fetch

import (
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/options"
)

// FromCache is [Result.ServedBy] for a file that came from [Config.CacheDir].
const FromCache = download.FromCache

// WithKeepInCache has what [Client.Open] reads to its end kept in the cache, even without a checksum.
// Such a file is used again only if its server confirms the version.
func WithKeepInCache() Option { return func(o *options.Options) { o.KeepInCache = true } }

// CacheUsage is a number of files in the cache, and their size.
type CacheUsage struct {
	Files int
	Bytes int64
}

var errNoCache = fault.Invalid("the client has no cache")

// CacheUsage returns what the cache holds.
func (c *Client) CacheUsage() (CacheUsage, error) {
	if c.remote.Cache == nil {
		return CacheUsage{}, cacheFailure(errNoCache)
	}
	usage, err := c.remote.Cache.Usage()
	return CacheUsage(usage), cacheFailure(fault.Local(err))
}

// PruneCache removes the files that were last used before that time, and then the least recently
// used until at most maxBytes are left, unless that is negative. Other processes may be using the cache.
func (c *Client) PruneCache(before time.Time, maxBytes int64) (removed CacheUsage, err error) {
	if c.remote.Cache == nil {
		return removed, cacheFailure(errNoCache)
	}
	usage, err := c.remote.Cache.Prune(before, maxBytes)
	return CacheUsage(usage), cacheFailure(fault.Local(err))
}

func cacheFailure(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Op: "cache", Err: err}
}
