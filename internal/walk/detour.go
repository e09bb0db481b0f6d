package walk

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// maxPairs is how many folders are compared to show that two trees are one.
// A larger tree is walked twice instead.
const maxPairs = 1000

// isDetour finds a link between folders that link to each other, where links are
// not marked. A copy looks like a link, and must be walked. So f has to lie on an
// endless circle through its parent, and to match a folder nearer to the start at
// every level below it.
func (w *Walker) isDetour(ctx context.Context, seen atlas, f *folder) bool {
	originals := seen.above(f.fingerprint, len(f.Path))
	if len(originals) == 0 || !f.branches() || f.finite != nil {
		return false
	}
	back, found := seen.route(f.fingerprint, f.parent.fingerprint)
	if !found {
		return false
	}
	lap := slices.Concat(back, []step{f.step()})
	// With no file to tell it from a look-alike, f's own circle must be followed.
	hasFiles := slices.ContainsFunc(f.entries, func(e schemes.Info) bool { return e.Mode.IsRegular() })
	if !hasFiles && !w.circles(ctx, &original{place: f.place()}, lap) {
		return false
	}
	return slices.ContainsFunc(originals, func(o *original) bool {
		nothingMoreIsWanted := slices.Equal(o.reached, f.reached) && w.Filter.allowsAsMuch(o.path, f.Path)
		return nothingMoreIsWanted && (!hasFiles || w.circles(ctx, o, lap)) && w.isOneTree(ctx, seen, o, f)
	})
}

// circles follows lap from o only once, since that takes many listings.
func (w *Walker) circles(ctx context.Context, o *original, lap []step) bool {
	if !o.tried {
		o.tried = true
		_, o.endless = w.repeats(ctx, o.place, lap, 0)
	}
	return o.endless
}

// pair is a folder below an original, and its namesake below the suspect.
type pair struct {
	original, suspect *uri.URL
	// step leads to them from a folder with the fingerprint from. Its own
	// fingerprint and below are known once they have been compared.
	step
	from  uint64
	below []*pair
}

var errUnlike = errors.New("the folders differ")

// isOneTree compares f with o, level by level, as far as the links back into their circle.
func (w *Walker) isOneTree(ctx context.Context, seen atlas, o *original, f *folder) bool {
	own, alike := w.resembles(ctx, o.url, f.entries)
	if !alike {
		return false
	}
	level := pairsOf(own, f.entries, f.fingerprint)
	for depth, count := o.depth()+1, 0; len(level) > 0; depth++ {
		count += len(level)
		if count > maxPairs || depth >= MaxDepth || !w.allAlike(ctx, level) {
			return false
		}
		for _, p := range level {
			if len(p.below) > 0 {
				seen.of(p.from).addExit(p.step)
			}
		}
		var next []*pair
		for _, p := range level {
			if !seen.isLinkBack(p.fingerprint, depth, f.fingerprint) {
				next = append(next, p.below...)
			}
		}
		level = next
	}
	return true
}

func (w *Walker) allAlike(ctx context.Context, pairs []*pair) bool {
	comparing, ctx := errgroup.WithContext(ctx)
	comparing.SetLimit(w.Parallel)
	for _, p := range pairs {
		comparing.Go(func() error { return w.compare(ctx, p) })
	}
	return comparing.Wait() == nil
}

func (w *Walker) compare(ctx context.Context, p *pair) error {
	listing, err := w.listToCompare(ctx, p.suspect)
	if err != nil {
		return err
	}
	p.fingerprint = fingerprint(listing)
	w.findFolders(ctx, listing.Entries)
	own, alike := w.resembles(ctx, p.original, listing.Entries)
	if !alike || listing.Incomplete != nil {
		return errUnlike
	}
	p.below = pairsOf(own, listing.Entries, p.fingerprint)
	return nil
}

// pairsOf takes the entries of two folders, which both have that fingerprint.
func pairsOf(originals, suspects []schemes.Info, from uint64) (pairs []*pair) {
	for i, suspect := range suspects {
		if suspect.Mode.IsDir() {
			pairs = append(pairs, &pair{original: originals[i].URL.Join(""), suspect: suspect.URL, step: step{name: suspect.Name}, from: from})
		}
	}
	return pairs
}
