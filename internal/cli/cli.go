// Package cli is the fetch command. It reaches URLs through the public API
// alone, so whatever it can do, an importer can do.
//
// It assumes that it owns the process: its standard streams and its exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
)

// Main runs the command in os.Args, and returns its exit code.
func Main(build Config) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	log.SetOutput(io.Discard) // net/http logs what servers send, unescaped and with any secret in it

	a := newApp(build)
	defer context.AfterFunc(ctx, a.screen.rewind)()
	err := a.root().ExecuteContext(ctx)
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
	root := newApp(Config{}).root()
	root.Long = root.Short + ".\n\n" + exitCodes
	return root
}

// app is one run of the command.
type app struct {
	build   Config
	flags   *flags
	screen  *screen
	outcome outcome
	// registry is set once the flags have been read.
	registry *fetch.Registry
	// localFiles are the arguments of a command that takes no URLs.
	localFiles []string
	// log is nil unless --log names one, and once it has failed.
	log *os.File
}

func newApp(build Config) *app {
	f := newFlags()
	return &app{build: build, flags: f, screen: &screen{name: build.name(), flags: f}}
}

func (a *app) root() *cobra.Command {
	root := a.getCommand()
	root.Use, root.Short = a.build.program()+" [flags] URL...", "Open any URL: the right bytes or an error, and always safe to run again"
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: a.build.name()}
	root.SilenceErrors, root.SilenceUsage, root.SuggestionsMinimumDistance = true, true, 2
	a.offerVersion(root)
	root.SetFlagErrorFunc(a.flagError)
	root.SetHelpFunc(a.help)
	root.AddCommand(a.getCommand(), a.catCommand(), a.statCommand(), a.lsCommand(), a.putCommand(), a.syncCommand(),
		a.lockCommand(), a.verifyCommand(), a.cacheCommand(), a.urlCommand(), a.mailCommand(), a.schemesCommand())
	return root
}

// offerVersion does without cobra's templates. With them, the linker keeps every method
// of every type, and a larger binary is slower to start.
func (a *app) offerVersion(root *cobra.Command) {
	asked, run := root.Flags().Bool("version", false, "print the version"), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*asked {
			return run(cmd, args)
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), a.build.name(), a.build.describeVersion())
		return err
	}
}

// command attaches flags and the work to cmd. The work gets --max-time's deadline.
func (a *app) command(cmd *cobra.Command, flagNames string, run func(ctx context.Context, args []string) error) *cobra.Command {
	a.flags.attach(cmd, flagNames)
	cmd.Args, cmd.Example = cobra.ArbitraryArgs, a.build.reword(cmd.Example)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if a.registry, err = a.build.newRegistry(a.flags); err != nil {
			return err
		}
		ctx := cmd.Context()
		if a.flags.maxTime > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, a.flags.maxTime)
			defer cancel()
		}
		err = run(ctx, args)
		if bare, ok := errors.AsType[*bareWordError](err); ok && bare.word == args[0] && !cmd.HasParent() {
			bare.command, bare.suggestions = a.build.name(), cmd.SuggestionsFor(bare.word)
		}
		return err
	}
	return cmd
}
