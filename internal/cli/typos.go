package cli

import (
	"errors"
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagError turns an error of the flag parser into a usage error. For an unknown flag, it suggests what to write.
func (a *app) flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usage("%v", err)
	}
	name, help := unknown.GetSpecifiedName(), a.build.name()+" help flags"
	if cmd.HasParent() {
		help = cmd.CommandPath() + " --help"
	}
	switch {
	case unknown.GetSpecifiedShortnames() != "":
		return usage("there is no flag -%s, and no equal of it; see %s", name, help)
	case name == "version":
		return usage("write %s --version alone", a.build.name())
	case a.flags.byName[name] != nil && a.flags.byName[name].setting == onlyPerHost:
		return usage("there is no flag --%s; it is a key of a bucket's table, as %s help config shows", name, a.build.name())
	case a.flags.byName[name] != nil:
		return a.wrongCommandError(cmd, name)
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	if closest, isTypo := nearest(name, known); isTypo {
		return usage("there is no flag --%s; did you mean --%s?", name, closest)
	}
	return usage("there is no flag --%s, and no equal of it; see %s", name, help)
}

// wrongCommandError returns the error for a flag that cmd does not take. It names the commands that do.
func (a *app) wrongCommandError(cmd *cobra.Command, name string) error {
	var owners []string
	for _, other := range cmd.Root().Commands() {
		if a.flags.byName[name].commands.has(commandOf(other)) {
			owners = append(owners, other.Name())
		}
	}
	text := "there is no flag --" + name + " here; it is for " + a.build.name() + " " + strings.Join(owners, ", ")
	if a.curlLine.Warning() != "" && name == "dir" {
		text += a.build.insertName("; fetch sends no POST")
	}
	return usage("%s", text)
}

// nearestCommand returns the command, such as "fetch sync", for which word may be a typo, or "".
func nearestCommand(parent *cobra.Command, word string) string {
	closest, isTypo := nearest(word, append(commandNames(parent), "help"))
	if !isTypo || parent.HasParent() {
		return ""
	}
	return parent.CommandPath() + " " + closest
}

func commandNames(parent *cobra.Command) (names []string) {
	for _, sub := range parent.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return names
}

// longestName is longer than any flag or command. It bounds the work on a very long word.
const longestName = 40

// nearest returns the name that is most like word, and whether word is close enough to be a typo for it.
func nearest(word string, names []string) (closest string, isTypo bool) {
	word = strings.ToLower(word[:min(len(word), longestName)])
	least := math.MaxInt
	for _, name := range names {
		if d := distance(word, name); d < least {
			closest, least = name, d
		}
	}
	return closest, least <= 2*min(1+len(word)/4, 2)
}

// distance returns twice the edit distance, but less for two common typos: stopping early, and swapping two letters.
func distance(word, name string) int {
	edits := 2 * levenshtein.ComputeDistance(word, name)
	if len(word) >= 3 && strings.HasPrefix(name, word) {
		return min(edits, 2)
	}
	for i := 1; i < len(word); i++ {
		if word[:i-1]+word[i:i+1]+word[i-1:i]+word[i+1:] == name {
			return min(edits, 1)
		}
	}
	return edits
}
