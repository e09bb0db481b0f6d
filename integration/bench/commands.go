//go:build linux

package main

// This file has the commands other than a download and a sync. One that only prints leaves
// the folder as it was filled, and checks how many of the files it has named.

const (
	// vsftpd is not confined to its root, so it reaches a run's folder by the absolute path.
	farFTPHere  = `$FAR_FTP/%2F${PWD#/}`
	farSFTPHere = `sftp://$FAR:$FAR_SSH_PORT$PWD`
	farStore    = `AWS_ENDPOINT_URL=$FAR_S3 `
	namesTree   = ` | grep -c '\.bin$' | grep -qx 500`
	// curl takes a file's own time as a condition only in a section of its own.
	conditionalList = `while read url; do printf 'next\nurl=%s\noutput=%s\ntime-cond=%s\ncacert=%s\nremote-time\nfail\n' $url ${url##*/} ${url##*/} $CA; done < list | tail -n +2 > conditional.curl`
	fillP           = `mkdir p; cp -a $ROOT/$FOLDER/. p`
)

var commandWorkloads = []workload{
	{name: "a list of 3,000 again, HTTPS, far", server: "FAR_HTTPS", files: fewSmall, setUp: conditionalList, before: runItself, contenders: []contender{
		{"fetch", `fetch -q --cacert $CA -i ../list`},
		{"curl -Z -z", `curl -Z --parallel-max 300 -K ../conditional.curl 2>/dev/null`},
	}},
	{name: "lock them, far", server: "FAR_HTTPS", files: fewSmall, before: copyFiles, after: `test $(grep -c '\.bin' ../pinned) -ge 3000; rm ../pinned`, contenders: []contender{
		{"fetch lock", `cd $(mktemp -d -p ..); fetch lock -q --cacert $CA -i ../list; mv fetch.lock ../pinned`},
		{"curl -Z, then sha256sum", `cd $(mktemp -d -p ..); curl -fsS -Z --parallel-max 300 --cacert $CA --remote-name-all -K ../list.curl; sha256sum * > ../pinned`},
	}},
	{name: "verify them", server: "HTTP", files: fewSmall, setUp: sum, before: copyFiles, contenders: []contender{
		{"fetch verify", `fetch verify -q --sums $ROOT/$FOLDER.sums`},
		{"sha256sum -c", `sha256sum --quiet -c $ROOT/$FOLDER.sums`},
	}},
	{name: "take them from the cache", server: "HTTP", files: fewSmall, setUp: sum + `; fetch -q --cache ~/cache --sums ../$FOLDER.sums -d $(mktemp -d -p ~) -i ~/list`, contenders: []contender{
		{"fetch --cache", `fetch -q --offline --cache ~/cache --sums $ROOT/$FOLDER.sums -i ../list`},
		{"cp, then sha256sum -c", `cp -r $ROOT/$FOLDER/. .; sha256sum --quiet -c $ROOT/$FOLDER.sums`},
	}},
	{name: "compare Go's source with a copy", server: "HTTP", files: goSource, before: copyFiles, contenders: []contender{
		{"fetch sync --check", `fetch sync -q --check $ROOT/$FOLDER .`},
		{"rsync -rcn", `test -z "$(rsync -rcni $ROOT/$FOLDER/ .)"`},
	}},
	{name: "list Go's source locally", server: "HTTP", files: goSource, before: copyFiles, contenders: []contender{
		{"fetch ls -r", `fetch ls -r . | grep -c 'fmt/print\.go$'`},
		{"find -ls", `find . -ls | grep -c 'fmt/print\.go$'`},
	}},
	{name: "put Go's source into a local folder", server: "HTTP", files: goSource, rounds: 3, contenders: []contender{
		{"fetch put -r", `fetch put -q -r $ROOT/$FOLDER/ ./`},
		{"rsync -r --fsync", `rsync -r --fsync $ROOT/$FOLDER/ .`},
		{"cp -r", `cp -r $ROOT/$FOLDER/. .`},
	}},
	{name: "remove a copy of Go's source", server: "HTTP", files: goSource, rounds: 3, before: fillP, removes: true, contenders: []contender{
		{"fetch rm -r", `fetch rm -q -r ./p`},
		{"rm -r", `rm -r p`},
	}},
	{name: "list the tree by SFTP, far", server: "FAR_SFTP", files: tree, rounds: 3, before: copyFiles, contenders: []contender{
		{"fetch ls -r", `fetch ls -r ` + farSFTPHere + `/` + namesTree},
		{"rclone lsf -R", farRclone + `lsf -R :sftp:$PWD` + namesTree},
	}},
	{name: "remove the tree by SFTP, far", server: "FAR_SFTP", files: tree, rounds: 3, before: fillP, removes: true, contenders: []contender{
		{"fetch rm -r", `fetch rm -q -r ` + farSFTPHere + `/p`},
		{"rclone purge", farRclone + `purge :sftp:$PWD/p`},
	}},
	{name: "push the tree by FTP, far", server: "FAR_FTP", files: tree, rounds: 3, contenders: []contender{
		{"fetch sync --connections 16", `fetch sync -q --connections 16 $ROOT/$FOLDER ` + farFTPHere},
		{"lftp mirror -R --parallel=16", farLftp + `mirror -R --parallel=16 $ROOT/$FOLDER $PWD"`},
	}},
	{name: "remove the tree by FTP, far", server: "FAR_FTP", files: tree, rounds: 1, before: fillP, removes: true, contenders: []contender{
		{"fetch rm -r", `fetch rm -q -r ` + farFTPHere + `/p`},
		{"lftp rm -r", farLftp + `rm -r $PWD/p"`},
	}},
	{name: "S3, put the tree, far", server: "FAR_S3", files: tree, contenders: []contender{
		{"fetch put -r", farStore + `fetch put -q -r $ROOT/$FOLDER/ s3://${PWD##*/}/`},
		{"s5cmd cp", farS5cmd + `$ROOT/$FOLDER/ s3://${PWD##*/}/`},
	}},
	{name: "S3, put 128 MiB from a pipe, far", server: "FAR_S3", files: large, contenders: []contender{
		{"fetch put -", `cat $ROOT/$FOLDER/0.bin | ` + farStore + `fetch put -q - s3://${PWD##*/}/0.bin`},
		{"s5cmd pipe -c 16 -p 8", `cat $ROOT/$FOLDER/0.bin | s5cmd --log error --endpoint-url $FAR_S3 pipe -c 16 -p 8 s3://${PWD##*/}/0.bin`},
	}},
	{name: "S3, copy the tree within a bucket, far", server: "FAR_S3", files: tree, rounds: 3, before: fill, after: `rm -r p; mv q/* .`, contenders: []contender{
		{"fetch sync", farStore + `fetch sync -q s3://${PWD##*/}/p/ s3://${PWD##*/}/q/`},
		{"s5cmd cp", farS5cmd + `"s3://${PWD##*/}/p/*" s3://${PWD##*/}/q/`},
	}},
	{name: "S3, move the tree within a bucket, far", server: "FAR_S3", files: tree, rounds: 3, before: fill, after: `mv q/* .`, contenders: []contender{
		{"fetch mv -r", farStore + `fetch mv -q -r s3://${PWD##*/}/p/ s3://${PWD##*/}/q/`},
		{"s5cmd mv", `s5cmd --log error --endpoint-url $FAR_S3 mv "s3://${PWD##*/}/p/*" s3://${PWD##*/}/q/`},
	}},
}
