//go:build linux

package main

var (
	tree     = fileSet{count: 500, size: 8 << 10, folders: 30}
	goSource = fileSet{isGoSource: true}
)

const farRcloneSFTP = `rclone sync -q --config= --transfers 32 --checkers 32 --sftp-disable-hashcheck --sftp-shell-type none --sftp-host $FAR --sftp-port $FAR_SSH_PORT --sftp-key-file ~/.ssh/id_ed25519 `
const farRsync = `rsync -rt -e "ssh -F none -i $HOME/.ssh/id_ed25519 -o UserKnownHostsFile=$HOME/.ssh/known_hosts -p $FAR_SSH_PORT" `

var (
	pullBySFTP = []contender{
		{"fetch sync", `fetch sync -q $URL/ .`},
		{"rclone sync, 32 at once", farRcloneSFTP + `:sftp:$ROOT/$FOLDER .`},
		{"rsync -rt, over ssh", farRsync + `$FAR:$ROOT/$FOLDER/ .`},
	}
	pushBySFTP = []contender{
		{"fetch sync", `fetch sync -q $ROOT/$FOLDER sftp://$FAR:$FAR_SSH_PORT$PWD`},
		{"rclone sync, 32 at once", farRcloneSFTP + `$ROOT/$FOLDER :sftp:$PWD`},
		{"rsync -rt, over ssh", farRsync + `$ROOT/$FOLDER/ $FAR:$PWD`},
	}
	syncLocally = []contender{
		{"fetch sync", `fetch sync -q $ROOT/$FOLDER .`},
		{"rsync -rt", `rsync -rt $ROOT/$FOLDER/ .`},
	}
	syncFromIndex = []contender{
		{"fetch sync --connections 32", `fetch sync -q --connections 32 $URL/ .`},
		{"rclone sync, 32 at once", `rclone sync -q --config= --transfers 32 --checkers 32 --http-url $URL/ :http: .`},
	}
	// Unless its sync-mode is off, lftp waits a round trip for each file's time, one after
	// another, before it starts any transfer.
	syncByFTP = []contender{
		{"fetch sync --connections 16", `fetch sync -q --connections 16 $URL/ .`},
		{"lftp mirror --parallel=16", `lftp -c "set ftp:ssl-allow no; set ftp:sync-mode off; open $FAR_FTP; mirror --parallel=16 $FOLDER ."`},
	}
)

var treeWorkloads = []workload{
	{name: "pull the tree by SFTP, far", server: "FAR_SFTP", files: tree, rounds: 3, contenders: pullBySFTP},
	{name: "pull it by SFTP again", server: "FAR_SFTP", files: tree, rounds: 3, before: runItself, contenders: pullBySFTP},
	{name: "push the tree by SFTP, far", server: "FAR_SFTP", files: tree, rounds: 3, contenders: pushBySFTP},
	{name: "push it by SFTP again", server: "FAR_SFTP", files: tree, rounds: 3, before: runItself, contenders: pushBySFTP},
	{name: "sync Go's source locally", server: "HTTP", files: goSource, contenders: syncLocally},
	{name: "sync it locally again", server: "HTTP", files: goSource, before: runItself, contenders: syncLocally},
	{name: "sync the tree from an nginx index, far", server: "FAR_HTTP", files: tree, contenders: syncFromIndex},
	{name: "sync it from the index again", server: "FAR_HTTP", files: tree, before: runItself, contenders: syncFromIndex},
	// For a web folder, rclone gives each of its 32 checkers 32 requests at once, which come to about 450 connections here.
	{name: "the same with as many connections as rclone opens", server: "FAR_HTTP", files: tree, before: runItself, contenders: []contender{
		{"fetch sync --connections 450", `fetch sync -q --connections 450 $URL/ .`}, syncFromIndex[1],
	}},
	{name: "sync the tree by FTP, far", server: "FAR_FTP", files: tree, rounds: 3, contenders: syncByFTP},
	{name: "sync it by FTP again", server: "FAR_FTP", files: tree, rounds: 3, before: runItself, contenders: syncByFTP},
}
