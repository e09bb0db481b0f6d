//go:build linux

package main

import "slices"

// workload has its contenders' commands fill an empty folder with a set of
// files. $URL is the set's folder on the server, and ../list has each file's URL.
type workload struct {
	name, server string
	files        fileSet
	// contenders starts with fetch.
	contenders []contender
	// rounds, if not 0, overrides the flag, for work that takes long.
	rounds int
	// setUp is run once, and before is run in each folder with the contender's command
	// as $1. after is run there ahead of the check. None is timed.
	setUp, before, after string
	// removes says that the folder must end up empty instead.
	removes bool
}

type contender struct{ name, command string }

var (
	gibibyte = fileSet{count: 1, size: 1 << 30}
	large    = fileSet{count: 1, size: 128 << 20}
	small    = fileSet{count: 10_000, size: 8 << 10}
	fewSmall = fileSet{count: 3000, size: 8 << 10}

	million          = fileSet{count: 1_000_000, size: 64}
	millionInFolders = fileSet{count: 1_000_000, size: 64, folders: 1000}

	fetchOne  = contender{"fetch", `fetch -q $URL/0.bin`}
	fetchList = contender{"fetch", `fetch -q -i ../list`}
	fetch16   = contender{"fetch --connections 16", `fetch -q --connections 16 $URL/0.bin`}
	aria16    = contender{"aria2c -x16 -s16 -k1M", `aria2c -q -x16 -s16 -k1M $URL/0.bin`}
	curlOne   = contender{"curl", `curl -fsSO $URL/0.bin`}
	curlList  = contender{"curl -Z", `curl -fsS -Z --parallel-immediate -R --remote-name-all -K ../list.curl`}
	// Like fetch, this one waits until the file would outlast a power cut.
	curlFlushed = contender{"curl, then sync", `curl -fsSO $URL/0.bin; sync 0.bin`}
	wgetOne     = contender{"wget", `wget -q $URL/0.bin`}
	ariaOne     = contender{"aria2c", `aria2c -q --file-allocation=falloc $URL/0.bin`}
)

// Both have 8 connections for transfers. rclone skips the requests that it can do without.
var (
	syncToS3 = []contender{
		{"fetch sync", `fetch sync -q --connections 8 $ROOT/$FOLDER s3://${PWD##*/}`},
		{"rclone sync", rcloneSync + `--checksum --fast-list --s3-no-check-bucket --s3-no-head --s3-provider Other --s3-env-auth --s3-endpoint $S3 :s3:${PWD##*/}`},
	}
	syncToSFTP = []contender{
		{"fetch sync", `fetch sync -q $ROOT/$FOLDER sftp://127.0.0.1:$SSH_PORT$PWD`},
		{"rclone sync", rcloneSync + `--sftp-disable-hashcheck --sftp-shell-type none --sftp-host 127.0.0.1 --sftp-port $SSH_PORT --sftp-key-file ~/.ssh/id_ed25519 :sftp:$PWD`},
	}
)

var (
	mirrorLocally = []contender{{"fetch sync", `fetch sync -q --delete $ROOT/$FOLDER .`}}
	mirrorToSFTP  = []contender{{"fetch sync", `fetch sync -q --delete $ROOT/$FOLDER sftp://127.0.0.1:$SSH_PORT$PWD`}}
)

const (
	rcloneSync = `rclone sync -q --config= --transfers 8 --checkers 8 $ROOT/$FOLDER `
	runItself  = `eval "$1"`
	copyFiles  = `cp -a $ROOT/$FOLDER/. .`
)

var mirrors = []contender{
	{"fetch -r --connections 16", `fetch -q -r --connections 16 -d .. $URL/; mv ../$FOLDER/* .`},
	{"lftp mirror --parallel=16", farLftp + `mirror --parallel=16 $FOLDER ../$FOLDER"; mv ../$FOLDER/* .`},
}

var unpackers = []contender{
	{"fetch --extract", `fetch -q --extract $URL.tar.gz`},
	{"curl and tar", `curl -fsS $URL.tar.gz | tar xz`},
}

const (
	sum  = `cd $ROOT/$FOLDER; sha256sum * > ../$FOLDER.sums`
	pack = `tar czf $ROOT/$FOLDER.tar.gz -C $ROOT/$FOLDER .`
	// Objects that are uploaded get the tags and checksums that real ones have.
	store    = `mkdir -p bucket; s5cmd --log error --endpoint-url $S3 cp "$ROOT/$FOLDER/*" s3://bucket/$FOLDER/`
	farFetch = `AWS_ENDPOINT_URL=$FAR_S3 fetch -q `
	// The run's folder is a bucket, and its objects are put there by s5cmd.
	fill     = `s5cmd --log error --endpoint-url $S3 cp "$ROOT/$FOLDER/*" s3://${PWD##*/}/p/`
	farS5cmd = `s5cmd --log error --endpoint-url $FAR_S3 cp `
)

var workloads = slices.Concat(fileWorkloads, treeWorkloads, archiveWorkloads, commandWorkloads)

var fileWorkloads = []workload{
	{name: "1 GiB, HTTP", server: "HTTP", files: gibibyte, contenders: []contender{fetchOne, curlOne, curlFlushed, wgetOne, ariaOne}},
	{name: "1 GiB, FTP", server: "FTP", files: gibibyte, contenders: []contender{fetchOne, curlOne, curlFlushed, wgetOne, ariaOne}},
	{name: "1 GiB, HTTPS", server: "HTTPS", files: gibibyte, contenders: []contender{
		{"fetch", `fetch -q --cacert $CA $URL/0.bin`},
		{"curl", `curl -fsSO --cacert $CA $URL/0.bin`},
		{"curl --http1.1", `curl -fsSO --http1.1 --cacert $CA $URL/0.bin`},
	}},
	{name: "1 GiB with SHA-256", server: "HTTP", files: gibibyte, contenders: []contender{
		{"fetch", `fetch -q --checksum sha256:$SHA256 $URL/0.bin`},
		{"curl, tee and openssl", `curl -fsS $URL/0.bin | tee 0.bin | openssl sha256 | grep -q $SHA256`},
	}},
	{name: "16 files of 100 MiB, with SHA-256", server: "HTTP", files: fileSet{count: 16, size: 100 << 20}, setUp: sum, contenders: []contender{
		{"fetch", `fetch -q --sums $ROOT/$FOLDER.sums -i ../list`},
		{"curl -Z, then openssl", `curl -fsS -Z --remote-name-all -K ../list.curl; ls | xargs -P2 -n8 openssl sha256`},
	}},
	{name: "1 GiB, and then openssl reads it", server: "HTTP", files: gibibyte, contenders: []contender{
		{"fetch", `fetch -q $URL/0.bin; openssl sha256 0.bin`},
		{"curl", `curl -fsSO $URL/0.bin; openssl sha256 0.bin`},
	}},
	{name: "1 GiB, SFTP", server: "SFTP", files: gibibyte, contenders: []contender{
		fetchOne,
		{"sftp", `sftp -q -F none -i ~/.ssh/id_ed25519 -o UserKnownHostsFile=$HOME/.ssh/known_hosts -P $SSH_PORT 127.0.0.1:$ROOT/$FOLDER/0.bin .`},
	}},
	{name: "128 MiB, far, 8 MiB/s a connection, HTTP", server: "FAR_SLOW_HTTP", files: large, contenders: []contender{fetch16, aria16}},
	{name: "128 MiB, far, 8 MiB/s a connection, FTP", server: "FAR_SLOW_FTP", files: large, contenders: []contender{fetch16, aria16}},
	{name: "the same on HTTP, no flags", server: "FAR_SLOW_HTTP", files: large, rounds: 3, contenders: []contender{fetchOne, curlOne}},
	{name: "the same into a pipe", server: "FAR_SLOW_HTTP", files: large, rounds: 3, contenders: []contender{
		{"fetch cat", `fetch cat $URL/0.bin | cat > 0.bin`},
		{"curl", `curl -fsS $URL/0.bin | cat > 0.bin`},
	}},
	{name: "10,000 files of 8 KiB, HTTP", server: "HTTP", files: small, contenders: []contender{fetchList, curlList}},
	{name: "3,000 files of 8 KiB, HTTPS, far", server: "FAR_HTTPS", files: fewSmall, contenders: []contender{
		{"fetch", `fetch -q --cacert $CA -i ../list`},
		{"curl -Z --parallel-max 300", `curl -fsS -Z -R --parallel-max 300 --cacert $CA --remote-name-all -K ../list.curl`},
	}},
	{name: "FTP tree, 500 files of 8 KiB, far", server: "FAR_FTP", files: fileSet{count: 500, size: 8 << 10}, contenders: mirrors},
	{name: "100 runs, one file of 8 KiB each", server: "HTTP", files: fileSet{count: 100, size: 8 << 10}, contenders: []contender{
		{"fetch", `while read url; do fetch -q $url; done < ../list`},
		{"wget", `while read url; do wget -q $url; done < ../list`},
		{"Debian's wget", `while read url; do /usr/bin/wget -q $url; done < ../list`},
		{"curl", `while read url; do curl -fsSO $url; done < ../list`},
	}},
	{name: "a tar.gz of 10,000 files in 100 folders", server: "HTTP", files: fileSet{count: 10_000, size: 8 << 10, folders: 100}, setUp: pack, contenders: unpackers},
	{name: "a tar.gz of 10,000 files in no folder", server: "HTTP", files: small, setUp: pack, contenders: unpackers},
	{name: "S3, 128 MiB, far", server: "FAR_S3", files: large, setUp: store, contenders: []contender{
		{"fetch --connections 16", farFetch + `--connections 16 s3://bucket/$FOLDER/0.bin`},
		{"s5cmd cp -c 16 -p 8", farS5cmd + `-c 16 -p 8 s3://bucket/$FOLDER/0.bin .`},
	}},
	{name: "S3, 128 MiB into a pipe, far", server: "FAR_S3", files: large, setUp: store, contenders: []contender{
		{"fetch cat", `AWS_ENDPOINT_URL=$FAR_S3 fetch cat s3://bucket/$FOLDER/0.bin | cat > 0.bin`},
		{"s5cmd cat -c 16 -p 8", `s5cmd --endpoint-url $FAR_S3 cat -c 16 -p 8 s3://bucket/$FOLDER/0.bin | cat > 0.bin`},
	}},
	{name: "S3, 3,000 objects of 8 KiB, far", server: "FAR_S3", files: fewSmall, setUp: store, contenders: []contender{
		{"fetch --glob", farFetch + `--glob "s3://bucket/$FOLDER/*"`},
		{"s5cmd cp, 256 workers", farS5cmd + `"s3://bucket/$FOLDER/*" .`},
	}},
	{name: "S3, delete 3,000 objects, far", server: "FAR_S3", files: fewSmall, before: fill, removes: true, contenders: []contender{
		{"fetch rm -r", `AWS_ENDPOINT_URL=$FAR_S3 fetch rm -q -r s3://${PWD##*/}/p/`},
		{"s5cmd rm, 256 workers", `s5cmd --log error --endpoint-url $FAR_S3 rm "s3://${PWD##*/}/p/*"`},
	}},
	{name: "S3, copy 128 MiB within a bucket, far", server: "FAR_S3", files: large, before: fill, after: `rm -r p`, contenders: []contender{
		{"fetch put", `AWS_ENDPOINT_URL=$FAR_S3 fetch put -q s3://${PWD##*/}/p/0.bin s3://${PWD##*/}/0.bin`},
		{"s5cmd cp -c 16 -p 8", farS5cmd + `-c 16 -p 8 s3://${PWD##*/}/p/0.bin s3://${PWD##*/}/0.bin`},
	}},
	{name: "S3, move 128 MiB within a bucket, far", server: "FAR_S3", files: large, before: fill, after: `rm -rf p`, contenders: []contender{
		{"fetch mv", `AWS_ENDPOINT_URL=$FAR_S3 fetch mv -q s3://${PWD##*/}/p/0.bin s3://${PWD##*/}/0.bin`},
		{"s5cmd mv -c 16 -p 8", `s5cmd --log error --endpoint-url $FAR_S3 mv -c 16 -p 8 s3://${PWD##*/}/p/0.bin s3://${PWD##*/}/0.bin`},
	}},
	{name: "sync 10,000 files of 8 KiB to S3", server: "S3", files: small, rounds: 3, contenders: syncToS3},
	{name: "sync them to S3 again", server: "S3", files: small, rounds: 3, before: runItself, contenders: syncToS3},
	{name: "sync 10,000 files of 8 KiB to SFTP", server: "SFTP", files: small, rounds: 3, contenders: syncToSFTP},
	{name: "sync them to SFTP again", server: "SFTP", files: small, rounds: 3, before: runItself, contenders: syncToSFTP},
	{name: "scale: ten times the list", server: "HTTP", files: fileSet{count: 100_000, size: 8 << 10}, rounds: 1, contenders: []contender{fetchList, curlList}},
	{name: "scale: ten times the tree", server: "FAR_FTP", files: fileSet{count: 5000, size: 8 << 10}, rounds: 1, contenders: mirrors},
	{name: "scale: ten times the archive", server: "HTTP", files: fileSet{count: 100_000, size: 8 << 10, folders: 1000}, rounds: 1, setUp: pack, contenders: unpackers},
	{name: "scale: a list of 1,000,000", server: "HTTP", files: million, rounds: 1, contenders: []contender{fetchList}},
	{name: "scale: a first sync over a copy of 1,000,000 in one folder, local", server: "HTTP", files: million, rounds: 1, before: copyFiles, contenders: mirrorLocally},
	{name: "scale: an idle sync of them, local", server: "HTTP", files: million, rounds: 1, before: copyFiles + "; " + runItself, contenders: mirrorLocally},
	{name: "scale: a first sync over a copy of 1,000,000 in 1,000 folders, SFTP", server: "SFTP", files: millionInFolders, rounds: 1, before: copyFiles, contenders: mirrorToSFTP},
	{name: "scale: an idle sync of them, SFTP", server: "SFTP", files: millionInFolders, rounds: 1, before: copyFiles + "; " + runItself, contenders: mirrorToSFTP},
	{name: "scale: a folder of 100,000, FTP", server: "FTP", files: fileSet{count: 100_000, size: 64}, rounds: 1, contenders: []contender{
		{"fetch --glob", `fetch -q --glob "$URL/*"`},
	}},
	{name: "scale: a folder of 100,000, HTTP", server: "HTTP", files: fileSet{count: 100_000, size: 64}, rounds: 1, contenders: []contender{
		{"fetch --glob", `fetch -q --glob "$URL/*"`},
	}},
}
