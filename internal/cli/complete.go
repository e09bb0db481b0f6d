package cli

import "github.com/spf13/cobra"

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
