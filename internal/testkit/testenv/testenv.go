// Package testenv finds what tests need from outside the repository.
package testenv

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Missing skips a test whose input is absent. With FETCH_TEST_ALL set, as it
// is in CI, the test fails instead.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("FETCH_TEST_ALL") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Conformance returns the path of a file or folder of public conformance data.
func Conformance(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("FETCH_CONFORMANCE")
	if dir == "" {
		Missing(t, "FETCH_CONFORMANCE does not name the folder of conformance data")
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, err.Error())
	}
	return path
}

// ConformanceJSON decodes a file of conformance data that holds a list of cases.
func ConformanceJSON[Case any](t testing.TB, name string) (cases []Case) {
	t.Helper()
	data, err := os.ReadFile(Conformance(t, name))
	if err == nil {
		err = json.Unmarshal(data, &cases)
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("%s: %d cases, %v", name, len(cases), err)
	}
	return cases
}
