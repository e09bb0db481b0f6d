//go:build linux

// Command bench times fetch against curl, wget, aria2, lftp, sftp, rsync, rclone, s5cmd and tar,
// on real servers in a network namespace of its own. It checks every output, and prints
// medians as a Markdown table. Run it as root, from the repository, with micromamba at hand:
//
//	go run ./integration/bench [-run REGEXP] [-rounds N] [-dir SCRATCH]
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

func main() {
	pattern := flag.String("run", "", "run only the workloads whose names match; those of scale run only if they are named")
	rounds := flag.Int("rounds", 5, "how many times each program runs")
	parent := flag.String("dir", "/var/tmp", "a folder on an ordinary disk, with 10 GiB free")
	binary := flag.String("fetch", "", "the binary to measure, if not one built from this repository")
	flag.Parse()
	if err := run(*pattern, *rounds, *parent, *binary); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(pattern string, rounds int, parent, binary string) error {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	if !inNamespace() {
		return buildAndEnter(parent, binary)
	}
	if err := startNetwork(); err != nil {
		return err
	}
	l := &lab{dir: os.Getenv(scratchVariable)}
	defer l.stop()
	if err := l.start(); err != nil {
		return err
	}
	versions, err := peerVersions(l.dir)
	if err != nil {
		return err
	}
	fmt.Printf("Peers: %s\n\n", versions)
	fmt.Println("| Work | Program | Wall | CPU | Peak memory | fetch's time |\n|---|---|--:|--:|--:|--:|")
	for _, w := range workloads {
		isLong := strings.HasPrefix(w.name, "scale:")
		if isChosen := wanted.MatchString(w.name) && (!isLong || pattern != ""); !isChosen {
			continue
		}
		results, err := l.measure(w, rounds)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		printRows(w, results)
	}
	return nil
}

// buildAndEnter builds as a release does, and installs the peers, while there is a network.
func buildAndEnter(parent, binary string) error {
	scratch, err := os.MkdirTemp(parent, "fetch-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", filepath.Join(scratch, "fetch"), "github.com/fetch/fetch/cmd/fetch")
	if binary != "" {
		build = exec.Command("cp", binary, filepath.Join(scratch, "fetch"))
	}
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	if err := installPeers(scratch); err != nil {
		return err
	}
	return enterNamespace(scratch)
}

func printRows(w workload, results []sample) {
	for i, c := range w.contenders {
		name, ratio := w.name, ""
		if i > 0 {
			name, ratio = "", fmt.Sprintf("%.2f", results[0].wall/results[i].wall)
		}
		r := results[i]
		fmt.Println("| " + strings.Join([]string{name, c.name, fmt.Sprintf("%.2f s", r.wall), fmt.Sprintf("%.2f s", r.cpu), fmt.Sprintf("%.0f MiB", r.memory), ratio}, " | ") + " |")
	}
}
