// Package cli is the fetch command. It reaches URLs through the public API
// alone, so whatever it can do, an importer can do.
//
// It assumes that it owns the process: its standard streams and its exit code.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/cli/curlflags"
)

// Main runs the command in os.Args, and returns its exit code.
func Main(build Config) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	// The process is about to exit when Main returns, and giving the signals back would only delay that.
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	log.SetOutput(io.Discard) // net/http logs what servers send, unescaped and with any secret in it

	go limitMemory(ctx)

	a := newApp(build)
	defer context.AfterFunc(ctx, a.screen.rewind)()
	err := a.run(ctx, os.Args[1:])
	a.screen.close()
	code := a.outcome.code
	if hasFailed := err != nil || a.outcome.failed > 0; hasFailed && ctx.Err() != nil {
		code, err = exitInterrupted, errors.New("interrupted"+a.outcome.advice)
	} else if err != nil {
		code = exitCode(err)
	}
	if err != nil {
		a.screen.error(a.outcome.advisor.explain(err))
	}
	a.endLog(code, err)
	return cmp.Or(code, a.outcome.code) // the log may have failed
}

// Command returns the tree of commands, for making manual pages.
func Command() *cobra.Command {
	a := newApp(Config{})
	root := a.root()
	root.InitDefaultCompletionCmd()
	a.flags.copyFlagsWithHelp(root)
	root.Long = root.Short + "."
	for _, topic := range a.help.topics() {
		root.Long += "\n\n```\n" + topic.text + "```"
	}
	return root
}

// app is one run of the command.
type app struct {
	build    Config
	flags    *flags
	screen   *screen
	outcome  *outcome
	log      *resultLog
	help     helpPages
	curlLine curlflags.Line
	// commandName is set once the command has ended.
	commandName string
	// registry and settings are set once the flags have been read.
	registry *fetch.Registry
	settings settings
	// readsPaths says that the command takes local paths, so the file scheme is allowed whatever --proto says.
	readsPaths bool
	// localFiles are the arguments of a command that takes no URLs.
	localFiles []string
}

func newApp(build Config) *app {
	f := newFlags()
	stderr := &screen{name: build.name(), flags: f, waits: map[string]time.Time{}}
	a := &app{build: build, flags: f, screen: stderr, outcome: &outcome{screen: stderr, advisor: advisor{build, f}}, help: helpPages{build, f}}
	a.log = &resultLog{outcome: a.outcome, began: time.Now(), counts: map[fetch.Status]int{}}
	return a
}

func (a *app) run(ctx context.Context, args []string) (err error) {
	isCompletion := len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd)
	if isCompletion {
		root := a.root()
		a.flags.registerCompletions(root)
		return root.ExecuteContext(ctx)
	}
	root := a.rootWithOwnFlags()
	if a.curlLine, err = a.translate(root, args); err != nil {
		return usage("%s", a.build.insertName(err.Error()))
	}
	a.flags.addBelow(root, func(name string) bool { return slices.Contains(a.curlLine.Args, name) })
	root.SetArgs(a.curlLine.Args)
	ran, err := root.ExecuteContextC(ctx)
	if a.commandName = ran.Name(); ran == root {
		a.commandName = "get"
	}
	return err
}

// translate rewrites the flags of curl and wget as ours. Commands that write refuse those that mean something else in rsync.
func (a *app) translate(root *cobra.Command, args []string) (curlflags.Line, error) {
	var name string
	if len(args) > 0 {
		name = args[0]
	}
	if !writers.has(commandsByName[name]) {
		line, err := curlflags.Translate(args, a.flags.describe)
		if err != nil {
			return line, err
		}
		cmd, _, _ := root.Find(line.Args) // flags may come before its name
		if cmd == nil || !writers.has(commandOf(cmd)) {
			return line, nil
		}
		name = cmd.Name()
	}
	if (cmdRm | cmdMv).has(commandsByName[name]) {
		return curlflags.TranslateRemoving(name, args, a.flags.describe)
	}
	return curlflags.TranslateWriting(args, a.flags.describe)
}

// root returns the tree of commands, each with its flags.
func (a *app) root() *cobra.Command {
	root := a.rootWithOwnFlags()
	a.flags.addBelow(root, func(string) bool { return true })
	return root
}

// rootWithOwnFlags is root, but the other commands have no flags yet. Adding them all would slow every start.
func (a *app) rootWithOwnFlags() *cobra.Command {
	root := a.getCommand()
	a.flags.addTo(root)
	root.Use, root.Short = a.build.program()+" [flags] URL...", "Open any URL: the right bytes or an error, and always safe to run again"
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: a.build.name()}
	root.Example += "\n" + a.build.insertName(commandExamples)
	root.SilenceErrors, root.SilenceUsage = true, true
	a.addVersionFlag(root)
	root.SetFlagErrorFunc(a.flagError)
	root.SetHelpFunc(a.help.show)
	root.SetHelpCommand(a.help.command())
	root.AddCommand(a.getCommand(), a.catCommand(), a.statCommand(), a.lsCommand(), a.duCommand(), a.presignCommand(),
		a.putCommand(), a.syncCommand(), a.mvCommand(), a.rmCommand(),
		a.lockCommand(), a.verifyCommand(), a.cacheCommand(), a.urlCommand(), a.mailCommand(), a.schemesCommand())
	return root
}

// addVersionFlag adds --version without cobra's templates. With those, the linker keeps
// every method of every type, and a larger binary is slower to start.
func (a *app) addVersionFlag(root *cobra.Command) {
	asked, run := root.Flags().Bool("version", false, "print the version"), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*asked {
			return run(cmd, args)
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), a.build.name(), a.build.describeVersion())
		return err
	}
}

// command makes cmd call run with the deadline of --max-time.
func (a *app) command(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	command := commandsByName[cmd.Name()]
	cmd.Args, cmd.Example = cobra.ArbitraryArgs, a.build.insertName(cmd.Example)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.prepare(command, args); err != nil {
			return err
		}
		paceCollector(largeHeapFor(command, a.flags.extract || a.flags.archive || len(a.flags.members) > 0))
		ctx := cmd.Context()
		if a.flags.maxTime > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, a.flags.maxTime)
			defer cancel()
		}
		err := run(ctx, args)
		if bare, ok := errors.AsType[*bareWordError](err); ok && len(args) > 0 && bare.word == args[0] {
			bare.command = nearestCommand(cmd, bare.word)
		}
		return err
	}
	return cmd
}

// prepare checks the parsed flags, adds the defaults from the settings file, builds the registry, and expands -d and -o.
func (a *app) prepare(command commandSet, args []string) (err error) {
	f := a.flags
	err = a.curlLine.Check(curlflags.Run{Saves: command == cmdGet, Named: f.output != "", Recursive: f.recursive, Sources: len(args) + len(f.inputs)})
	if err != nil {
		return usage("%s", a.build.insertName(err.Error()))
	}
	if warning := a.curlLine.Warning(); warning != "" {
		a.screen.alwaysWarn(a.build.insertName(warning))
	}
	if err := f.checkNotEmpty(); err != nil {
		return err
	}
	if err := f.setCommand(command); err != nil {
		return err
	}
	if err := f.checkStoreFlags(args); err != nil {
		return err
	}
	if a.settings, err = a.readSettings(); err != nil {
		return err
	}
	if err := a.settings.applyDefaults(f); err != nil {
		return err
	}
	if err := f.checkCombination(); err != nil {
		return err
	}
	if a.registry, err = a.build.newRegistry(f); err != nil {
		return err
	}
	return a.expandLocalPaths()
}

// expandLocalPaths refuses a URL in -d or -o, and expands the "~" that a shell leaves in --dir=~/x.
func (a *app) expandLocalPaths() error {
	f := a.flags
	for flag, path := range map[string]*string{"-d": &f.dir, "-o": &f.output} {
		if isURL(*path, a.registry) {
			return usage("%s takes a local path, not a URL; to upload, use %s put SOURCE URL", flag, a.build.name())
		}
		*path = expandHome(*path)
	}
	return nil
}
