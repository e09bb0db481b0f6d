// Command fetch opens any URL, and saves the right bytes or nothing. Run it with
// --help for its commands and flags.
package main

import (
	"os"

	"github.com/fetch/fetch/internal/cli"
)

// version is set by the linker for a release.
var version string

func main() { os.Exit(cli.Main(version)) }
