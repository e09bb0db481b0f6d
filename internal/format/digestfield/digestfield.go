// Package digestfield finds the digest of a whole file in an HTTP reply.
//
// It assumes that a proxy passes these fields on even when it changes the bytes. A
// wrong digest makes a good file impossible to fetch, so in doubt it gives none.
package digestfield

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/headerfield"
)

// Reply is the head of a success.
type Reply struct {
	Header http.Header
	// Size is that of the whole file as it is sent, or -1.
	Size int64
	// IsRange says that the body may be only a part.
	IsRange bool
}

// Digest returns that of all the bytes, in the coding in which they are sent.
func (r Reply) Digest() digest.Digest {
	if !r.mayStateDigest() {
		return ""
	}
	stated := r.representation()
	if stated != "" && r.mayBeRecoded() {
		stated = ""
	}
	stored := cmp.Or(r.google(), r.amazon(), r.azure())
	if stored != "" && !r.isAsStored() {
		stored = ""
	}
	found := cmp.Or(r.hub(), stated, stored)
	if found == "" || r.admitsChange() {
		return ""
	}
	return found
}

// mayStateDigest saves most replies twenty lookups. Each store and hub shows itself by a field that starts with "X-".
func (r Reply) mayStateDigest() bool {
	for name := range r.Header {
		if strings.HasPrefix(name, "X-") || name == "Repr-Digest" {
			return true
		}
	}
	return false
}

// representation reads the field of RFC 9530.
func (r Reply) representation() digest.Digest {
	whole := fromDictionary(r.Header["Repr-Digest"])
	isOfRange := r.IsRange && whole == fromDictionary(r.Header["Content-Digest"])
	if isOfRange {
		return ""
	}
	return whole
}

func fromDictionary(lines []string) digest.Digest {
	sums := members(lines)
	for _, algorithm := range []string{"sha-256", "sha-512"} {
		item, _, _ := strings.Cut(sums[algorithm], ";")
		item, opens := strings.CutPrefix(item, ":")
		item, closes := strings.CutSuffix(item, ":")
		if !opens || !closes {
			continue
		}
		if found := digest.FromBase64(algorithm, item); found != "" {
			return found
		}
	}
	return ""
}

// members reads a list of NAME=VALUE. The last of a name counts.
func members(lines []string) map[string]string {
	if len(lines) == 0 {
		return nil
	}
	values := map[string]string{}
	for member := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(member), "=")
		values[strings.ToLower(name)] = value
	}
	return values
}

// google reads Google Cloud Storage's digest. It prefers CRC32C, which every object has, and which is faster.
func (r Reply) google() digest.Digest {
	sums := members(r.Header["X-Goog-Hash"])
	return cmp.Or(digest.FromBase64("crc32c", sums["crc32c"]), digest.FromBase64("md5", sums["md5"]))
}

// amazonFields are in the order of their speed.
var amazonFields = []struct{ name, algorithm string }{
	{"X-Amz-Checksum-Crc32c", "crc32c"}, {"X-Amz-Checksum-Crc32", "crc32"}, {"X-Amz-Checksum-Crc64nvme", "crc64nvme"},
	{"X-Amz-Checksum-Sha256", "sha256"}, {"X-Amz-Checksum-Sha1", "sha1"}, {"X-Amz-Checksum-Sha512", "sha512"}, {"X-Amz-Checksum-Md5", "md5"},
}

// amazon reads S3's digest. It ignores that of a range, which is a part's if there is one.
func (r Reply) amazon() digest.Digest {
	if r.IsRange {
		return ""
	}
	for _, field := range amazonFields {
		found := digest.FromBase64(field.algorithm, r.Header.Get(field.name))
		if found != "" && !r.isComposite(field.algorithm) {
			return found
		}
	}
	return ""
}

// isComposite reports a sum of the parts' sums. Not every store marks one.
func (r Reply) isComposite(algorithm string) bool {
	if kind := headerfield.Get(r.Header, "X-Amz-Checksum-Type"); kind != "" {
		return !strings.EqualFold(kind, "FULL_OBJECT")
	}
	hasParts := strings.Contains(headerfield.Get(r.Header, "Etag"), "-")
	return hasParts && algorithm != "crc64nvme" // which has no composite form
}

// azure reads Azure's MD5. It ignores that of a blob that is written in place, which keeps the MD5 of its first upload.
func (r Reply) azure() digest.Digest {
	kind := cmp.Or(headerfield.Get(r.Header, "X-Ms-Blob-Type"), headerfield.Get(r.Header, "X-Ms-Type"))
	if kind != "" && kind != "BlockBlob" {
		return ""
	}
	sum := headerfield.Get(r.Header, "X-Ms-Blob-Content-Md5")
	isAzure := cmp.Or(kind, headerfield.Get(r.Header, "X-Ms-Request-Id"), headerfield.Get(r.Header, "X-Ms-Version")) != ""
	if mayUseContentMD5 := sum == "" && isAzure && !r.IsRange; mayUseContentMD5 {
		sum = headerfield.Get(r.Header, "Content-Md5")
	}
	return digest.FromBase64("md5", sum)
}

// hub reads the digest from a model hub's mirror that sends the file itself. It is the digest of the uncompressed file.
func (r Reply) hub() digest.Digest {
	linked := OfHubFile(r.Header)
	if describesBody := linked != "" && !r.isCoded() && !r.differsFrom("X-Linked-Size"); !describesBody {
		return ""
	}
	return linked
}

// differsFrom reports that a field states another size than the reply has.
func (r Reply) differsFrom(field string) bool {
	stated, err := strconv.ParseInt(r.Header.Get(field), 10, 64)
	return err == nil && r.Size >= 0 && stated != r.Size
}

// What follows looks for signs that the bytes were changed after their digest was made.

// changeFields are added by services that unpack a file, or make an image smaller.
var changeFields = []string{"X-Guploader-Response-Body-Transformations", "Cf-Polished", "Cf-Resized", "Fastly-Io-Info"}

func (r Reply) admitsChange() bool {
	const transformationApplied = "214 "
	warns := slices.ContainsFunc(r.Header["Warning"], func(line string) bool { return strings.HasPrefix(line, transformationApplied) })
	return warns || slices.ContainsFunc(changeFields, func(name string) bool { return r.Header.Get(name) != "" })
}

// isAsStored reports whether the body is the object's stored bytes. Every store sends a length
// and a strong ETag, and a proxy that compresses or decompresses usually has to drop one of them.
func (r Reply) isAsStored() bool {
	stored := r.Header["X-Goog-Stored-Content-Encoding"]
	sameCoding := slices.Equal(coding.Applied(r.Header), coding.Applied(http.Header{"Content-Encoding": stored}))
	switch {
	case r.Size < 0, r.differsFrom("X-Goog-Stored-Content-Length"), stored != nil && !sameCoding:
		return false
	case headerfield.Get(r.Header, "X-Goog-Stored-Content-Length") != "":
		return true
	}
	packedOnDemand := r.isCoded() && r.variesByCoding() && stored == nil
	return !r.hasWeakTag() && !packedOnDemand
}

// mayBeRecoded reports whether a proxy may have changed the compression. It
// requires two signs, since an ordinary web server may show any one.
func (r Reply) mayBeRecoded() bool {
	mayBeStreamed := r.variesByCoding() || r.Size < 0
	return r.isCoded() && r.hasWeakTag() || (r.isCoded() || r.hasWeakTag()) && mayBeStreamed
}

func (r Reply) isCoded() bool { return len(coding.Applied(r.Header)) > 0 }

func (r Reply) hasWeakTag() bool {
	return strings.HasPrefix(strings.ToUpper(headerfield.Get(r.Header, "Etag")), "W/")
}

func (r Reply) variesByCoding() bool {
	_, varies := members(r.Header["Vary"])["accept-encoding"]
	return varies
}

// Linked returns the digest that a model hub states for the file to which it redirects.
func Linked(header http.Header) digest.Digest { return fromHubTag(header, "X-Linked-Etag") }

// OfHubFile returns the id of a file that a hub, or a mirror of one, sends itself.
func OfHubFile(header http.Header) digest.Digest {
	// Without a commit, the tag may be one that a mirror passes on from the CDN.
	if headerfield.Get(header, "X-Repo-Commit") == "" {
		return Linked(header)
	}
	return cmp.Or(Linked(header), fromHubTag(header, "Etag"))
}

// fromHubTag reads a field that holds the hub's id of a file.
func fromHubTag(header http.Header, field string) digest.Digest {
	id := strings.Trim(strings.TrimPrefix(header.Get(field), "W/"), `"`)
	// An id in the hub's own storage looks like a SHA-256, and is none.
	if id == headerfield.Get(header, "X-Xet-Hash") {
		return ""
	}
	return FromHubID(id)
}

// FromHubID reads the SHA-256 of a large file, or the git id of a small one.
func FromHubID(id string) digest.Digest {
	large, _ := digest.Parse("sha256:" + id) // each is empty for an id of another form
	small, _ := digest.Parse(digest.GitBlob + ":" + id)
	return cmp.Or(large, small)
}
