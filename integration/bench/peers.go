//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// peers are packages of conda-forge, which has newer ones than a stable Linux system.
var peers = []string{"curl", "wget", "aria2", "lftp", "rclone", "s5cmd", "rsync", "libarchive", "tar", "xz", "zstd"}

func peersFolder(scratch string) string { return filepath.Join(scratch, "peers") }

func installPeers(scratch string) error {
	args := []string{"create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", peersFolder(scratch)}
	output, err := exec.Command("micromamba", append(args, peers...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("installing the peers with micromamba: %w: %s", err, output)
	}
	return nil
}

// peerVersions reads the packages' records, since not every program knows its own version.
func peerVersions(scratch string) (string, error) {
	var versions []string
	for _, name := range peers {
		records, _ := filepath.Glob(filepath.Join(peersFolder(scratch), "conda-meta", name+"-[0-9]*.json"))
		if len(records) != 1 {
			return "", fmt.Errorf("%s has %d records of its installation", name, len(records))
		}
		data, err := os.ReadFile(records[0])
		if err != nil {
			return "", err
		}
		var record struct{ Version string }
		if err := json.Unmarshal(data, &record); err != nil {
			return "", err
		}
		versions = append(versions, name+" "+record.Version)
	}
	return strings.Join(versions, ", "), nil
}
