// Package integration tests the library and the built command against real
// servers, which the tests start on loopback. A test whose server is not
// installed is skipped, unless FETCH_TEST_ALL is set.
package integration
