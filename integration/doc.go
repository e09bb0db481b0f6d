// Package integration tests the library and the built command against servers
// that the tests start on loopback: scriptable ones in the process, which
// misbehave on demand, and real ones. A test whose real server is not installed
// is skipped, unless FETCH_TEST_ALL is set.
package integration
