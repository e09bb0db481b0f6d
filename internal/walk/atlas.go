package walk

import (
	"cmp"
	"slices"
)

const (
	// A survey lists so many folders ahead of the walk, starting from the next few,
	// and stops early once it holds so many entries.
	maxSurveyed        = 256
	maxSurveyStarts    = 64
	maxSurveyedEntries = 100_000
	// maxNamesakes is how many folders with the same names are remembered.
	maxNamesakes = 64
)

// atlas is a walk's map of the folders that have folders, by their fingerprints.
// It only raises suspicions, since different folders can have the same names.
type atlas map[uint64]*lookalikes

type lookalikes struct {
	// originals has the nearest to the start first.
	originals []*original
	// exits has one step for each fingerprint in leadsTo.
	exits   []step
	leadsTo map[uint64]bool
}

func (l *lookalikes) addExit(exit step) {
	if l.leadsTo == nil {
		l.leadsTo = map[uint64]bool{}
	}
	if !l.leadsTo[exit.fingerprint] {
		l.leadsTo[exit.fingerprint] = true
		l.exits = append(l.exits, exit)
	}
}

// original is a folder that a link could lead to.
type original struct {
	place
	// tried says that a lap was followed from here, and endless how that went.
	tried, endless bool
}

// chart maps enough to judge the top of the stack, which has been listed.
func (w *Walker) chart(seen atlas, stack []*folder, begin func([]*folder)) {
	f := stack[len(stack)-1]
	// Only the start is above its own folders, and that is on the map.
	if !f.surveyed && f.branches() && len(f.Path) > 1 {
		w.survey(seen, stack, begin)
	}
	seen.add(f)
	if len(seen.above(f.fingerprint, len(f.Path))) == 0 {
		return
	}
	// The way back may start among f's own folders, which a survey leaves out.
	if _, found := seen.route(f.fingerprint, f.parent.fingerprint); !found {
		w.survey(seen, f.below, begin)
	}
}

// survey puts the folders around the top of the stack on the map, level by level.
// A walk goes depth first, and so meets links before the folders that they lead
// to. It would list all these later, so this costs no request.
func (w *Walker) survey(seen atlas, stack []*folder, begin func([]*folder)) {
	queue := slices.Clone(stack[max(0, len(stack)-maxSurveyStarts):])
	slices.Reverse(queue)
	var entries int
	for done := 0; done < len(queue); {
		level := queue[done:]
		for i, f := range level {
			begin(level[i:min(i+w.Parallel, len(level))])
			<-f.listed
			seen.add(f)
			entries += f.held()
			if entries > maxSurveyedEntries {
				return
			}
		}
		done = len(queue)
		for _, f := range level {
			if len(seen.above(f.fingerprint, len(f.Path))) == 0 {
				queue = append(queue, f.below[:min(len(f.below), maxSurveyed-len(queue))]...)
			}
		}
	}
}

// add takes a folder that has been listed, after its parent.
func (a atlas) add(f *folder) {
	if f.surveyed {
		return
	}
	f.surveyed = true
	if !f.branches() && !f.Again {
		return
	}
	if f.parent != nil {
		a.of(f.parent.fingerprint).addExit(f.step())
	}
	if !f.Again {
		own := a.of(f.fingerprint)
		own.originals = append(own.originals, &original{place: f.place()})
		slices.SortStableFunc(own.originals, func(a, b *original) int { return cmp.Compare(a.depth(), b.depth()) })
		own.originals = own.originals[:min(len(own.originals), maxNamesakes)]
	}
}

func (a atlas) of(fingerprint uint64) *lookalikes {
	if a[fingerprint] == nil {
		a[fingerprint] = new(lookalikes)
	}
	return a[fingerprint]
}

// above returns the folders with that fingerprint which are less deep than depth.
func (a atlas) above(fingerprint uint64, depth int) []*original {
	if a[fingerprint] == nil {
		return nil
	}
	originals := a[fingerprint].originals
	end := slices.IndexFunc(originals, func(o *original) bool { return o.depth() >= depth })
	if end < 0 {
		return originals
	}
	return originals[:end]
}

// isLinkBack reports that a folder at that depth looks like one above it, which leads to home.
func (a atlas) isLinkBack(fingerprint uint64, depth int, home uint64) bool {
	if len(a.above(fingerprint, depth)) == 0 {
		return false
	}
	_, found := a.route(fingerprint, home)
	return found
}

// route returns the shortest known way from one fingerprint to another.
func (a atlas) route(from, to uint64) (steps []step, found bool) {
	routes := map[uint64][]step{from: nil}
	for queue := []uint64{from}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if at == to {
			return routes[at], true
		}
		if a[at] == nil {
			continue
		}
		for _, exit := range a[at].exits {
			if _, known := routes[exit.fingerprint]; !known {
				routes[exit.fingerprint] = append(slices.Clip(routes[at]), exit)
				queue = append(queue, exit.fingerprint)
			}
		}
	}
	return nil, false
}
