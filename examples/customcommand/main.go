// Command customcommand is fetch under another name, with one more scheme:
//
//	customcommand cat env:HOME
package main

import (
	"context"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/cli"
	"github.com/fetch/fetch/schemes"
)

func main() {
	os.Exit(cli.Main(cli.Config{Name: "customcommand", Version: "1.0.0", Register: register}))
}

func register(registry *fetch.Registry) error {
	return registry.Register("env", func(*schemes.Env) (schemes.Handler, error) {
		return schemes.HandlerFunc(openVariable), nil
	})
}

// openVariable serves URLs such as env:HOME.
func openVariable(_ context.Context, req *schemes.Request) (*schemes.Response, error) {
	value, ok := os.LookupEnv(req.URL.Path())
	if !ok {
		return nil, fs.ErrNotExist
	}
	return &schemes.Response{Info: schemes.Info{Size: int64(len(value))}, Body: io.NopCloser(strings.NewReader(value))}, nil
}
