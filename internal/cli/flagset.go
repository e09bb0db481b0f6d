package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetch/fetch"
)

// flagSet applies the table of flags: it finds rows, checks which flags go together, and collects their options.
type flagSet struct {
	groups []flagGroup
	rows   []*flagRow // of all the groups
	byName map[string]*flagRow
	// command is the one that runs. It is set once the command line is parsed.
	command commandSet
}

func newFlagSet(groups []flagGroup) flagSet {
	s := flagSet{groups: groups}
	for _, group := range groups {
		for i := range group.rows {
			s.rows = append(s.rows, &group.rows[i])
		}
	}
	s.byName = make(map[string]*flagRow, len(s.rows))
	parser := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, row := range s.rows {
		row.bind(parser, row.name)
		row.flag = parser.Lookup(row.name)
		row.flag.Shorthand, row.flag.Usage = row.letter, row.help
		if row.is(onlyOnce) {
			row.flag.Value = &once{Value: row.flag.Value}
		}
		if row.is(defaultInHelp) {
			row.flag.DefValue = ""
		}
		s.byName[row.name] = row
	}
	return s
}

// addTo gives cmd the flags that it takes.
func (s *flagSet) addTo(cmd *cobra.Command) {
	command := commandOf(cmd)
	for _, row := range s.rows {
		if row.commands.has(command) {
			cmd.Flags().AddFlag(row.flag)
		}
	}
}

// addBelow gives their flags to the commands below parent that are wanted.
func (s *flagSet) addBelow(parent *cobra.Command, isWanted func(name string) bool) {
	for _, cmd := range parent.Commands() {
		if isWanted(cmd.Name()) {
			s.addTo(cmd)
			s.addBelow(cmd, isWanted)
		}
	}
}

// namesWhere returns the names of the rows that match.
func (s *flagSet) namesWhere(matches func(*flagRow) bool) (found names) {
	for _, row := range s.rows {
		if matches(row) {
			found = append(found, row.name)
		}
	}
	return found
}

// describe returns the long name of a flag that is written as "-o" or "--output". It is a [curlflags.Lookup].
func (s *flagSet) describe(typed string) (name string, takesValue bool) {
	if typed == "-h" {
		return "help", false
	}
	long, isLong := strings.CutPrefix(typed, "--")
	for _, row := range s.rows {
		isNamed := isLong && row.name == long || !isLong && row.letter == typed[1:]
		if isNamed && row.setting != onlyPerHost {
			return row.name, row.flag.NoOptDefVal == ""
		}
	}
	return "", false
}

// given returns the first of the named flags that is on the command line, as "--name", or "".
func (s *flagSet) given(names ...string) string {
	for _, name := range names {
		if s.byName[name].isGiven() {
			return "--" + name
		}
	}
	return ""
}

func (s *flagSet) isOn(name string) bool { return s.byName[name].isOn() }

// takes reports whether the command that runs takes the flag.
func (s *flagSet) takes(name string) bool { return s.byName[name].commands.has(s.command) }

// lacksNeeded reports whether the command takes some flag that row needs, and none of those is on.
func (s *flagSet) lacksNeeded(row *flagRow) bool {
	return slices.ContainsFunc(row.needs, s.takes) && !slices.ContainsFunc(row.needs, s.isOn)
}

// overrides reports whether the command line cancels any setting of row: it has
// the flag itself, one that the flag yields to, or one that conflicts with it.
func (s *flagSet) overrides(row *flagRow) bool {
	for _, other := range s.rows {
		if other.isGiven() && slices.Contains(other.conflicts, row.name) {
			return true
		}
	}
	return row.flag.Changed || s.given(slices.Concat(row.yieldsTo, row.conflicts)...) != ""
}

// takesDefault reports whether a default for row applies to this run.
func (s *flagSet) takesDefault(row *flagRow) bool {
	fitsCommand := (row.commands &^ row.noDefaultIn).has(s.command)
	return fitsCommand && !s.lacksNeeded(row) && !s.overrides(row)
}

// checkNotEmpty refuses an empty value. That catches an unset shell variable, so that --checksum "$SUM" cannot verify nothing.
func (s *flagSet) checkNotEmpty() error {
	for _, row := range s.rows {
		if row.flag.Changed && row.hasEmptyValue() {
			return usage("--%s is empty", row.name)
		}
	}
	return nil
}

func (r *flagRow) hasEmptyValue() bool {
	if list, ok := r.flag.Value.(pflag.SliceValue); ok {
		return r.is(noEmptyItem) && slices.Contains(list.GetSlice(), "")
	}
	isEmpty := r.flag.Value.Type() == "string" && r.flag.Value.String() == ""
	return isEmpty && !r.is(mayBeEmpty)
}

// checkCombination refuses flags that conflict, and a flag that lacks one that it needs.
func (s *flagSet) checkCombination() error {
	for _, row := range s.rows {
		if !row.isOn() {
			continue
		}
		if i := slices.IndexFunc(row.conflicts, s.isOn); i >= 0 {
			return usage("--%s does not go with --%s%s", row.name, row.conflicts[i], row.conflictHint)
		}
		if s.lacksNeeded(row) && !row.worksAloneIn.has(s.command) {
			return usage("--%s needs --%s", row.name, strings.Join(row.needs, " or --"))
		}
	}
	return nil
}

// options returns the library options of the flags that are on. A flag that the command does not take is never on.
func (s *flagSet) options() (options []fetch.Option) {
	for _, row := range s.rows {
		if row.option != nil && row.isOn() {
			options = append(options, row.option())
		}
	}
	return options
}

// registerCompletions registers the values that a shell offers after each flag.
func (s *flagSet) registerCompletions(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		// These calls fail only for a flag that cmd lacks, or that another command has registered.
		for _, row := range s.rows {
			if row.choices != nil {
				_ = cmd.RegisterFlagCompletionFunc(row.name, cobra.FixedCompletions(row.choices, cobra.ShellCompDirectiveNoFileComp))
			}
			if row.is(namesDir) {
				_ = cmd.MarkFlagDirname(row.name)
			}
		}
	}
}
