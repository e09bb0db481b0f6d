package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch/internal/base/fault"
)

func (a *app) schemesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schemes", Short: "List the schemes, and what each can do"}
	return a.command(cmd, "Display", func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			return usage("fetch schemes takes no arguments")
		}
		return a.withSession(ctx, nil, (*session).schemes)
	})
}

type schemeJSON struct {
	Scheme string `json:"scheme"`
	List   bool   `json:"list"`
	Upload bool   `json:"upload"`
}

func (s *session) schemes(context.Context) (err error) {
	for _, scheme := range s.client.Schemes() {
		abilities := "open, stat"
		if scheme.List {
			abilities += ", list"
		}
		if scheme.Upload {
			abilities += ", upload"
		}
		if s.flags.json {
			err = writeJSON(os.Stdout, schemeJSON{scheme.Name, scheme.List, scheme.Upload})
		} else {
			_, err = fmt.Printf("%-8s%s\n", scheme.Name, abilities)
		}
	}
	return fault.Local(err)
}
