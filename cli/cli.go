// Package cli is the fetch command, for a program that ships it under another
// name or with more schemes:
//
//	func main() {
//		os.Exit(cli.Main(cli.Config{Name: "acme", Register: func(r *fetch.Registry) error {
//			return r.Register("store", store.Config{}.New)
//		}}))
//	}
//
// To accept certificates with a negative serial number, as fetch does, the main
// package needs the directive "//go:debug x509negativeserial=1".
package cli

import (
	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/cli"
)

// Config describes a build of the command. The zero value is fetch itself.
type Config struct {
	// Name is what help and messages call the command. The default is "fetch".
	Name string

	// Version is what --version prints. The default is the one that Go recorded in the binary.
	Version string

	// Register, if not nil, may add, replace or remove schemes. It is called once, before
	// a command does its work, when the built-in schemes and sftp are in. Its error ends the command.
	Register func(*fetch.Registry) error
}

// Main runs the command in [os.Args], and returns its exit code. It takes over the
// standard streams, the interrupt signals and the output of package log, so call
// it once, from main.
func Main(config Config) int { return cli.Main(cli.Config(config)) }
