package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/cli/curlflags"
	"github.com/fetch/fetch/schemes"
)

var record = flag.Bool("record", false, "add what is new to the record of what is released")

const recordPath = "testdata/released.txt"

func TestWhatIsReleasedStays(t *testing.T) {
	text, err := os.ReadFile(recordPath)
	if err != nil {
		t.Fatal(err)
	}
	present := slices.Concat(flagFacts(Command()), curlFlagFacts(), exitFacts(), jsonFacts())
	for line := range strings.Lines(string(text)) {
		if !slices.Contains(present, strings.TrimSpace(line)) {
			t.Errorf("this is released, and no longer so: %s", line)
		}
	}
	if *record && !t.Failed() {
		slices.Sort(present)
		if err := os.WriteFile(recordPath, []byte(strings.Join(present, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func flagFacts(cmd *cobra.Command) (facts []string) {
	facts = append(facts, "command "+cmd.CommandPath())
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		facts = append(facts, fmt.Sprintf("flag %s --%s %s", cmd.CommandPath(), f.Name, cmp.Or(f.Value.Type(), "text")))
		if f.Shorthand != "" {
			facts = append(facts, fmt.Sprintf("flag %s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name))
		}
	})
	for _, sub := range cmd.Commands() {
		facts = append(facts, flagFacts(sub)...)
	}
	return facts
}

func curlFlagFacts() (facts []string) {
	for _, name := range curlflags.Names() {
		for _, value := range []string{"3", "-", "GET", "host:1"} {
			if line, err := curlflags.Translate([]string{name, value}, newFlags().describe); err == nil {
				facts = append(facts, fmt.Sprintf("curlflag %s %s is %q", name, value, line.Args))
				break
			}
		}
	}
	return facts
}

func exitFacts() (facts []string) {
	for name, err := range map[string]error{
		"other": errors.New(""), "usage": fs.ErrInvalid, "unknown scheme": fetch.ErrUnknownScheme, "folder": fetch.ErrIsDir, "no folder": fetch.ErrNotDir,
		"local": fetch.ErrLocal, "network": fetch.ErrNetwork, "out of time": context.DeadlineExceeded, "TLS": fetch.ErrTLS,
		"permission": fs.ErrPermission, "blocked": fetch.ErrBlocked, "too large": fetch.ErrTooLarge, "exists": fs.ErrExist,
		"server": &schemes.StatusError{}, "not found": fs.ErrNotExist, "checksum": fetch.ErrChecksum, "changed": fetch.ErrChanged,
		"interrupted": context.Canceled,
	} {
		facts = append(facts, fmt.Sprintf("exit %d %s", exitCode(err), name))
	}
	return facts
}

func jsonFacts() (facts []string) {
	for name, object := range map[string]reflect.Type{
		"result": reflect.TypeFor[resultJSON](), "log": reflect.TypeFor[logJSON](), "ls": reflect.TypeFor[entryJSON](), "stat": reflect.TypeFor[statJSON](),
		"url": reflect.TypeFor[urlJSON](), "cache": reflect.TypeFor[cacheJSON](), "schemes": reflect.TypeFor[schemeJSON](),
	} {
		for _, field := range reflect.VisibleFields(object) {
			if !field.Anonymous {
				facts = append(facts, fmt.Sprintf("json %s %s %s", name, field.Tag.Get("json"), field.Type))
			}
		}
	}
	for _, status := range summaryOrder {
		facts = append(facts, "json status "+string(status))
	}
	return facts
}

func TestNoCurlFlagIsAFlagOfOurs(t *testing.T) {
	f := newFlags()
	for _, name := range curlflags.Names() {
		if len(name) == 2 || name[1] == '-' {
			if own, _ := f.describe(name); own != "" {
				t.Errorf("%s is --%s", name, own)
			}
		}
	}
}
