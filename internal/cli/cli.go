// Package cli is the fetch command. It reaches URLs through the public API
// alone, so whatever it can do, an importer can do.
//
// It assumes that it owns the process: its standard streams and its exit code.
package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command in os.Args, and returns its exit code. An empty version
// stands for the one that Go recorded in the binary.
func Main(version string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	log.SetOutput(io.Discard) // net/http logs what servers send, unescaped and with any secret in it

	a := newApp()
	defer context.AfterFunc(ctx, a.screen.rewind)()
	err := a.root(version).ExecuteContext(ctx)
	a.screen.close()
	if ctx.Err() != nil && (err != nil || a.outcome.failed > 0) {
		a.screen.error(errors.New("interrupted" + a.outcome.advice))
		return exitInterrupted
	}
	if err != nil {
		a.screen.error(a.explain(err))
		return exitCode(err)
	}
	return a.outcome.code
}

// Command returns the tree of commands, for making manual pages.
func Command() *cobra.Command {
	root := newApp().root("")
	root.Long = root.Short + ".\n\n" + exitCodes
	return root
}

// app is one run of the command.
type app struct {
	flags   *flags
	screen  *screen
	outcome outcome
}

func newApp() *app {
	f := newFlags()
	return &app{flags: f, screen: &screen{flags: f}}
}

func (a *app) root(version string) *cobra.Command {
	root := a.getCommand()
	root.Use, root.Short = "fetch [flags] URL...", "Open any URL: the right bytes or an error, and always safe to run again"
	root.Example, root.Version = examples, describeVersion(version)
	root.SilenceErrors, root.SilenceUsage, root.SuggestionsMinimumDistance = true, true, 2
	root.Flags().Bool("version", false, "print the version")
	root.SetVersionTemplate("fetch {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.SetHelpFunc(a.help)
	root.AddCommand(a.getCommand(), a.catCommand(), a.statCommand(), a.lsCommand(), a.putCommand(), a.urlCommand(), a.mailCommand(), a.schemesCommand())
	return root
}

// command attaches flags and the work to cmd. The work gets --max-time's deadline.
func (a *app) command(cmd *cobra.Command, flagNames string, run func(ctx context.Context, args []string) error) *cobra.Command {
	a.flags.attach(cmd, flagNames)
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if a.flags.maxTime > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, a.flags.maxTime)
			defer cancel()
		}
		err := run(ctx, args)
		if bare, ok := errors.AsType[*bareWordError](err); ok && bare.word == args[0] && !cmd.HasParent() {
			bare.suggestions = cmd.SuggestionsFor(bare.word)
		}
		return err
	}
	return cmd
}

func describeVersion(version string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(version, info.Main.Version)
	}
	return cmp.Or(version, "(devel)") + " " + runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH
}
