package checksum

import (
	"crypto"
	_ "crypto/md5" // each of these makes its crypto.Hash available
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"maps"
	"slices"
	"strings"

	_ "golang.org/x/crypto/blake2b" // as above
	_ "golang.org/x/crypto/blake2s"
)

// defaultAlgorithms has the algorithm that a digest of each size has, unless another is named.
var defaultAlgorithms = [...]crypto.Hash{crypto.MD5, crypto.SHA1, crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512}

// algorithms has every one that can be computed, under the name that [Sum.String] gives it.
var algorithms = [...]struct {
	hash crypto.Hash
	name string
}{
	{crypto.SHA256, "sha256"}, {crypto.MD5, "md5"}, {crypto.SHA1, "sha1"},
	{crypto.SHA224, "sha224"}, {crypto.SHA384, "sha384"}, {crypto.SHA512, "sha512"},
	{crypto.SHA512_224, "sha512-224"}, {crypto.SHA512_256, "sha512-256"},
	{crypto.SHA3_224, "sha3-224"}, {crypto.SHA3_256, "sha3-256"}, {crypto.SHA3_384, "sha3-384"}, {crypto.SHA3_512, "sha3-512"},
	{crypto.BLAKE2b_256, "blake2b-256"}, {crypto.BLAKE2b_384, "blake2b-384"}, {crypto.BLAKE2b_512, "blake2b"}, {crypto.BLAKE2s_256, "blake2s"},
}

// aliases has other names of algorithms, in the form that [normalize] gives.
var aliases = map[string]crypto.Hash{"blake2b512": crypto.BLAKE2b_512, "blake2s256": crypto.BLAKE2s_256}

// unsupportedAlgorithms has the well-known algorithms that cannot be computed here.
var unsupportedAlgorithms = [...]struct {
	// digits is the length of a digest in hex.
	digits int
	names  []string
	// stem, if set, is a part of the names that no ordinary word contains.
	stem string
}{
	{8, []string{"crc32", "crc32c"}, "crc"},
	{8, []string{"adler32"}, "adler"},
	{16, []string{"xxh64", "xxh3"}, "xxh"},
	{32, []string{"md2", "md4", "xxh128"}, "md4"},
	{40, []string{"rmd160", "ripemd160"}, "ripemd"},
	{48, []string{"tiger", "tiger192"}, ""},
	{64, []string{"blake3", "b3", "sm3", "gost", "streebog256", "keccak256", "skein256"}, "blake3"},
	{128, []string{"whirlpool", "streebog512", "keccak512", "skein512"}, "whirlpool"},
}

// NamePatterns returns two regular expressions that find an algorithm's name within lower-case letters
// and digits: one for those that can be computed, and one for those that cannot.
func NamePatterns() (supported, unsupported string) {
	names := slices.Collect(maps.Keys(aliases))
	for _, algorithm := range algorithms {
		names = append(names, normalize(algorithm.name))
	}
	// The longest come first, so that sha512256 does not match as sha512.
	slices.SortFunc(names, func(a, b string) int { return len(b) - len(a) })
	var stems []string
	for _, algorithm := range unsupportedAlgorithms {
		if algorithm.stem != "" {
			stems = append(stems, algorithm.stem)
		}
	}
	return `sha2(?:224|256|384|512)|` + strings.Join(names, "|"), strings.Join(stems, "|")
}

// normalize returns an algorithm's name without its case and punctuation, in which
// tools differ. OpenSSL 3 writes SHA2-256, and FreeBSD SHA512t256.
func normalize(name string) string {
	name = strings.Replace(strings.ToLower(strings.TrimSpace(name)), "sha2-", "sha", 1)
	name = strings.Replace(name, "512t", "512", 1)
	return strings.Map(func(r rune) rune {
		if isPunctuation := r == '-' || r == '_' || r == '/'; isPunctuation {
			return -1
		}
		return r
	}, name)
}

// maxAlgorithmName is the longest text that is worth normalizing as a name.
const maxAlgorithmName = 24

// named returns the algorithm of that name, or 0.
func named(name string) crypto.Hash {
	if name = strings.TrimSpace(name); len(name) > maxAlgorithmName {
		return 0
	}
	name = normalize(name)
	if hash, ok := aliases[name]; ok {
		return hash
	}
	for _, algorithm := range algorithms {
		family, size, _ := strings.Cut(algorithm.name, "-")
		if rest, ok := strings.CutPrefix(name, family); ok && rest == size {
			return algorithm.hash
		}
	}
	return 0
}

func nameOf(hash crypto.Hash) string {
	for _, algorithm := range algorithms {
		if algorithm.hash == hash {
			return algorithm.name
		}
	}
	return ""
}

// defaultForDigits returns the algorithm of a bare digest of that many hex digits, or 0.
func defaultForDigits(digits int) crypto.Hash {
	for _, algorithm := range defaultAlgorithms {
		if digits == 2*algorithm.Size() {
			return algorithm
		}
	}
	return 0
}

// namedWithSize is [named], but also accepts a family such as "sha3", and picks the member with that many hex digits.
func namedWithSize(name string, digits int) crypto.Hash {
	var family []crypto.Hash
	switch normalize(name) {
	case "sha3":
		family = []crypto.Hash{crypto.SHA3_224, crypto.SHA3_256, crypto.SHA3_384, crypto.SHA3_512}
	case "blake2b", "b2":
		family = []crypto.Hash{crypto.BLAKE2b_256, crypto.BLAKE2b_384, crypto.BLAKE2b_512}
	case "blake2":
		family = []crypto.Hash{crypto.BLAKE2s_256, crypto.BLAKE2b_512}
	}
	for _, algorithm := range family {
		if digits == 2*algorithm.Size() {
			return algorithm
		}
	}
	return named(name)
}

// unsupportedDigits returns the length in hex of a well-known algorithm that
// cannot be computed here, and 0 for any other name.
func unsupportedDigits(name string) int {
	name = normalize(name)
	for _, algorithm := range unsupportedAlgorithms {
		if slices.Contains(algorithm.names, name) {
			return algorithm.digits
		}
	}
	return 0
}

// isAlgorithm reports the name of an algorithm or of a family, whether or not it can be computed.
func isAlgorithm(name string) bool {
	const digitsOf512Bits = 128
	return len(name) <= maxAlgorithmName && (namedWithSize(name, digitsOf512Bits) != 0 || unsupportedDigits(name) != 0)
}
