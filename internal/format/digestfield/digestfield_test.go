package digestfield_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/format/digestfield"
)

// The sums are those of "123456789".
const (
	sha256Hex = "15e2b0d3c33891ebb0f1ef609ec419420c20e320ce94c65fbc8c3312448eb225"
	sha256B64 = "FeKw08M4keuw8e9gnsQZQgwg4yDOlMZfvIwzEkSOsiU="
	md5B64    = "JfnnlDI7RTiF9RgfG2JNCw=="
	gitID     = "e2e107ac61ac259b87c544f6e7a4eb03422c6c21"

	sha256 = "sha256:" + sha256Hex
	md5    = "md5:25f9e794323b453885f5181f1b624d0b"
	crc32c = "crc32c:e3069283"

	repr   = "Repr-Digest: sha-256=:" + sha256B64 + ":\n"
	google = "X-Goog-Hash: md5=" + md5B64 + "\nX-Goog-Hash: crc32c=4waSgw==\n"
	amazon = "X-Amz-Checksum-Crc32c: 4waSgw==\n"
	azure  = "X-Ms-Blob-Type: BlockBlob\nContent-MD5: " + md5B64 + "\n"
	hub    = `X-Linked-Etag: "` + sha256Hex + "\"\n"

	gzipped = "Content-Encoding: gzip\n"
	varies  = "Vary: Origin, Accept-Encoding\n"
	weak    = "Etag: W/\"1\"\n"
)

func headerOf(text string) http.Header {
	header := http.Header{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, ":")
		header.Add(name, strings.TrimSpace(value))
	}
	return header
}

func TestDigest(t *testing.T) {
	whole, part, chunked := digestfield.Reply{Size: 9}, digestfield.Reply{Size: 9, IsRange: true}, digestfield.Reply{Size: -1}
	for _, c := range []struct {
		name   string
		reply  digestfield.Reply
		header string
		want   digest.Digest
	}{
		{"nothing", whole, `Etag: "` + sha256Hex + `"`, ""},

		{"RFC 9530", whole, repr, sha256},
		{"RFC 9530 on a range", part, repr, sha256},
		{"RFC 9530 in chunks", chunked, repr, sha256},
		{"RFC 9530 with a weak tag", whole, repr + weak, sha256},
		{"RFC 9530 in chunks, from a server that could pack", chunked, repr + varies, sha256},
		{"RFC 9530 of stored gzip", whole, repr + gzipped, sha256},
		{"RFC 9530 among others", whole, "Repr-Digest: new=:AAAA:, sha-256=:" + sha256B64 + ":;p=1, sha-512=:AAAA:", sha256},
		{"RFC 9530 with no colons", whole, "Repr-Digest: sha-256=" + sha256B64, ""},
		{"RFC 9530 in hex", whole, "Repr-Digest: sha-256=:" + sha256Hex + ":", ""},
		{"RFC 9530 of the body alone", part, "Content-Digest: sha-256=:" + sha256B64 + ":", ""},
		{"RFC 9530 made of the range", part, repr + "Content-Digest: sha-256=:" + sha256B64 + ":", ""},
		{"RFC 9530 packed by a proxy", chunked, repr + gzipped, ""},
		{"RFC 9530 packed by Apache", whole, repr + gzipped + varies, ""},
		{"RFC 9530 unpacked by a proxy", chunked, repr + weak, ""},
		{"RFC 9530 unpacked by a cache", whole, repr + weak + varies, ""},
		{"RFC 9530 with a warning", whole, repr + `Warning: 214 proxy "Transformation Applied"`, ""},

		{"Google", whole, google, crc32c},
		{"Google on one line", part, "X-Goog-Hash: crc32c=4waSgw==, md5=" + md5B64, crc32c},
		{"Google with a bad CRC", whole, "X-Goog-Hash: crc32c=e3069283,md5=" + md5B64, md5},
		{"Google's stored gzip", whole, google + gzipped + varies + "X-Goog-Stored-Content-Encoding: gzip", crc32c},
		{"Google's stored length", whole, google + weak + "X-Goog-Stored-Content-Length: 9", crc32c},
		{"Google unpacking", whole, google + "X-Goog-Stored-Content-Encoding: gzip", ""},
		{"Google saying that it unpacked", whole, google + "X-Guploader-Response-Body-Transformations: gunzipped", ""},
		{"Google packed by a CDN", whole, google + gzipped + "X-Goog-Stored-Content-Encoding: identity", ""},
		{"Google's image made smaller", whole, google + "X-Goog-Stored-Content-Length: 90", ""},

		{"Amazon", whole, amazon, crc32c},
		{"Amazon's CRC-32", whole, "X-Amz-Checksum-Crc32: y/Q5Jg==", "crc32:cbf43926"},
		{"Amazon's SHA-256", whole, "X-Amz-Checksum-Sha256: " + sha256B64, sha256},
		{"Amazon's CRC-64 after parts", whole, "X-Amz-Checksum-Crc64nvme: rosUhgp5mIg=\nEtag: \"a-2\"", "crc64nvme:ae8b14860a799888"},
		{"Amazon's whole after parts", whole, amazon + "X-Amz-Checksum-Type: FULL_OBJECT\nEtag: \"a-2\"", crc32c},
		{"Amazon's stored gzip", whole, amazon + gzipped, crc32c},
		{"Amazon's leftover coding", whole, amazon + varies + "Content-Encoding: aws-chunked", crc32c},
		{"Amazon on a range", part, amazon, ""},
		{"Amazon's counted composite", whole, "X-Amz-Checksum-Crc32c: 4waSgw==-3", ""},
		{"Amazon's typed composite", whole, amazon + "X-Amz-Checksum-Type: COMPOSITE", ""},
		{"Amazon's unmarked composite", whole, amazon + `Etag: "a-2"`, ""},
		{"Amazon packed by a CDN", whole, amazon + gzipped + varies, ""},
		{"Amazon unpacked by a proxy", chunked, amazon, ""},
		{"Amazon unpacked by a cache", whole, amazon + weak, ""},

		{"Azure", whole, azure, md5},
		{"Azure on a range", part, "X-Ms-Blob-Content-Md5: " + md5B64 + "\nContent-MD5: 1B2M2Y8AsgTpgAmY7PhCfg==", md5},
		{"Azure's sum of a range", part, azure, ""},
		{"Azure's blob that grows", whole, "X-Ms-Blob-Type: AppendBlob\nContent-MD5: " + md5B64, ""},
		{"Azure's image made smaller", whole, azure + "Cf-Polished: origSize=90", ""},
		{"another server's MD5", whole, "Content-MD5: " + md5B64, ""},

		{"the hub", part, hub + "X-Linked-Size: 9", sha256},
		{"the hub's git id", whole, "X-Linked-Etag: W/\"" + gitID + `"`, "gitblob:" + gitID},
		{"the hub's small file", whole, "X-Repo-Commit: 1\nEtag: \"" + gitID + `"`, "gitblob:" + gitID},
		{"the hub's pointer", whole, hub + "X-Linked-Size: 90", ""},
		{"the hub, packed", whole, hub + gzipped, ""},
		{"the hub's storage id", whole, hub + "X-Xet-Hash: " + sha256Hex, ""},
		{"the hub's other tag", whole, `X-Linked-Etag: "abc-2"`, ""},
	} {
		c.reply.Header = headerOf(c.header)
		if got := c.reply.Digest(); got != c.want {
			t.Errorf("%s: got %q; want %q", c.name, got, c.want)
		}
	}
}

func FuzzDigest(f *testing.F) {
	for _, seed := range []string{repr, google, amazon, azure, hub} {
		f.Add(seed, int64(9), false)
	}
	f.Fuzz(func(t *testing.T, header string, size int64, isRange bool) {
		got := digestfield.Reply{Header: headerOf(header), Size: size, IsRange: isRange}.Digest()
		if parsed, err := digest.Parse(string(got)); err != nil || parsed != got {
			t.Errorf("got %q, which reads as %q and %v", got, parsed, err)
		}
	})
}
