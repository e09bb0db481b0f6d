package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
)

func (a *app) schemesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schemes", Short: "List the schemes, and what each can do"}
	return a.command(cmd, func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			return usage("%s schemes takes no arguments", a.build.name())
		}
		return a.withSession(ctx, nil, (*session).schemes)
	})
}

type schemeJSON struct {
	Scheme string `json:"scheme"`
	List   bool   `json:"list"`
	Upload bool   `json:"upload"`
	Remove bool   `json:"remove"`
	Rename bool   `json:"rename"`
}

func (s *session) schemes(context.Context) (err error) {
	for _, scheme := range s.client.Schemes() {
		if s.flags.json {
			err = writeJSON(os.Stdout, schemeJSON{scheme.Name, scheme.List, scheme.Upload, scheme.Remove, scheme.Rename})
		} else {
			_, err = fmt.Printf("%-7s %s\n", scheme.Name, abilities(scheme))
		}
	}
	return fault.Local(err)
}

func abilities(scheme fetch.Scheme) string {
	names := []string{"open", "stat"}
	for _, ability := range []struct {
		name string
		able bool
	}{{"list", scheme.List}, {"upload", scheme.Upload}, {"remove", scheme.Remove}, {"rename", scheme.Rename}} {
		if ability.able {
			names = append(names, ability.name)
		}
	}
	return strings.Join(names, ", ")
}
