package reconcile

import (
	"encoding/binary"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/schemes"
)

// sum is enough of a digest to compare it with another. The zero value is none.
type sum struct {
	fingerprint [8]byte
	// algorithm counts from 1 in algorithms.
	algorithm uint8
	// isGuess marks a version that looks like an MD5, as S3's is unless the object is encrypted.
	isGuess bool
}

// ofParts is S3's MD5 of the parts' MD5s, which cannot be worked out without their sizes.
const ofParts = "parts"

var (
	algorithms = append(digest.Algorithms(), ofParts)
	likeMD5    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{32}(-[0-9]+)?$`) })
)

func sumOf(info schemes.Info) sum {
	stated, _ := digest.Parse(info.Digest) // dispatch refuses one that is malformed
	tag := strings.Trim(info.Version, `"`)
	if stated != "" || !likeMD5().MatchString(tag) {
		return newSum(stated)
	}
	algorithm := "md5"
	if strings.Contains(tag, "-") {
		algorithm = ofParts
	}
	guess := newSum(digest.Digest(algorithm + ":" + tag))
	guess.isGuess = true
	return guess
}

func newSum(d digest.Digest) sum {
	s := sum{algorithm: uint8(slices.Index(algorithms, d.Algorithm()) + 1)}
	binary.LittleEndian.PutUint64(s.fingerprint[:], maphash.String(seed, string(d)))
	return s
}

// hashName returns the algorithm by which bytes can be compared with s, or nothing.
func (s sum) hashName() string {
	if s.algorithm == 0 || algorithms[s.algorithm-1] == ofParts {
		return ""
	}
	return algorithms[s.algorithm-1]
}

func (s sum) against(other sum) verdict {
	switch {
	case s.algorithm == 0 || s.algorithm != other.algorithm:
		return unclear
	case s.fingerprint == other.fingerprint:
		return same
	case s.hashName() == "":
		return unclear
	case s.isGuess || other.isGuess:
		return suspect
	}
	return different
}
