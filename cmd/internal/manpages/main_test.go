//go:build long

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryCommandAndTopicIsCovered(t *testing.T) {
	dir := t.TempDir()
	if err := write(dir); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"": "130 interrupted", "-get": "--chmod", "-cat": "--range", "-stat": "--headers", "-ls": "--archive", "-put": "--if-exists",
		"-sync": "--delete", "-lock": "--update", "-verify": "--sums", "-cache": "--cache", "-cache-prune": "least recently used until", "-url": "--strict",
		"-mail": "--smtp", "-schemes": "--json", "-completion": "shell",
	} {
		page, err := os.ReadFile(filepath.Join(dir, "fetch"+name+".1"))
		if err != nil || !strings.Contains(string(page), want) {
			t.Errorf("fetch%s.1 lacks %s (%v)", name, want, err)
		}
	}
}
