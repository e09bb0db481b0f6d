// Command fetch opens any URL, and saves the right bytes or nothing. Run it with
// --help for its commands and flags.
//
// It accepts certificates with a negative serial number, as curl does. Many
// devices make them, and only a main package can choose this.
//
//go:debug x509negativeserial=1
package main

import (
	"os"

	"github.com/fetch/fetch/cli"
)

// version is set by the linker for a release.
var version string

func main() { os.Exit(cli.Main(cli.Config{Version: version})) }
