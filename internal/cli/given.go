package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file finds flags, and tells which were given and may go together.

// attach gives cmd the groups and single flags that are named.
func (f *flags) attach(cmd *cobra.Command, names string) {
	wanted := strings.Fields(names)
	for _, set := range f.groups {
		set.VisitAll(func(flag *pflag.Flag) {
			if slices.Contains(wanted, set.Name()) || slices.Contains(wanted, flag.Name) {
				cmd.Flags().AddFlag(flag)
			}
		})
	}
}

// given returns the first of the named flags that is on the command line, or nothing.
func (f *flags) given(names string) string {
	for name := range strings.FieldsSeq(names) {
		flag := f.lookup(name)
		if flag.Changed && flag.Value.String() != "false" {
			return "--" + name
		}
	}
	return ""
}

// isSet reports a flag that is on the command line or in the settings.
func (f *flags) isSet(name string) bool {
	return f.lookup(name).Changed || slices.Contains(f.defaulted, name)
}

// lookup returns nil if no command has such a flag.
func (f *flags) lookup(name string) *pflag.Flag {
	for _, set := range f.groups {
		if flag := set.Lookup(name); flag != nil {
			return flag
		}
	}
	return nil
}

// describe is a [curlflags.Own].
func (f *flags) describe(typed string) (name string, takesValue bool) {
	long, isLong := strings.CutPrefix(typed, "--")
	flag := f.lookup(long)
	for i := 0; !isLong && flag == nil && i < len(f.groups); i++ {
		flag = f.groups[i].ShorthandLookup(typed[1:])
	}
	switch {
	case typed == "-h":
		return "help", false
	case flag == nil:
		return "", false
	}
	return flag.Name, flag.NoOptDefVal == ""
}

// names returns those that the help shows.
func (f *flags) names() (names []string) {
	for _, set := range f.groups {
		names = append(names, shownIn(set)...)
	}
	return names
}

func shownIn(set *pflag.FlagSet) (names []string) {
	set.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	return names
}

// conflict refuses any flag of the first list along with any of the second.
func (f *flags) conflict(these, those string) error {
	if this, that := f.given(these), f.given(those); this != "" && that != "" {
		return usage("%s does not go with %s", this, that)
	}
	return nil
}

// needs refuses any flag of the first list without one of the second.
func (f *flags) needs(these, those string) error {
	if this := f.given(these); this != "" && f.given(those) == "" {
		return usage("%s needs --%s", this, strings.ReplaceAll(those, " ", " or --"))
	}
	return nil
}

// refuseEmpty catches a shell variable that was not set, so that --checksum "$SUM" cannot verify nothing.
func (f *flags) refuseEmpty() (err error) {
	for name, values := range map[string][]string{
		"checksum": f.checksums, "sums": f.sums, "member": f.members,
		"signer": f.signers, "signature": f.signatures, "fallback": f.fallbacks,
	} {
		if slices.Contains(values, "") {
			err = usage("--%s is empty", name)
		}
	}
	for _, set := range f.groups {
		set.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && flag.Value.Type() == "string" && flag.Value.String() == "" && flag.Name != "proxy" {
				err = usage("--%s is empty", flag.Name)
			}
		})
	}
	return err
}
