//go:build linux

package main

// At this level, xz cuts Go's source into 11 blocks.
const packXZ = `tar c -C $ROOT/$FOLDER . | xz -3 -T2 > $ROOT/$FOLDER.tar.xz`

var archiveWorkloads = []workload{
	{name: "unpack Go's source, tar.gz", server: "HTTP", files: goSource, setUp: pack, contenders: unpackers},
	{name: "unpack Go's source, tar.zst", server: "HTTP", files: goSource, setUp: `tar c -C $ROOT/$FOLDER . | zstd -q > $ROOT/$FOLDER.tar.zst`, contenders: []contender{
		{"fetch --extract", `fetch -q --extract $URL.tar.zst`},
		{"curl and tar", `curl -fsS $URL.tar.zst | tar x --zstd`},
	}},
	{name: "unpack Go's source, zip", server: "HTTP", files: goSource, setUp: `cd $ROOT/$FOLDER; bsdtar -a -cf ../$FOLDER.zip *`, contenders: []contender{
		{"fetch --extract", `fetch -q --extract $URL.zip`},
		{"curl and bsdtar", `curl -fsS $URL.zip | bsdtar x`},
	}},
	{name: "unpack Go's source, tar.xz in 11 blocks", server: "HTTP", files: goSource, setUp: packXZ, contenders: []contender{
		{"fetch --extract", `fetch -q --extract $URL.tar.xz`},
		{"curl and tar", `curl -fsS $URL.tar.xz | tar x -I "xz -T1"`},
		{"curl and tar, with xz on all cores", `curl -fsS $URL.tar.xz | tar x -I "xz -T0"`},
	}},
}
