package cli

import "github.com/spf13/cobra"

// offerValues tells a shell what may follow the flags of a download. Other commands share them.
func offerValues(root *cobra.Command) {
	for name, values := range map[string][]string{
		"if-exists":   {"update", "skip", "overwrite", "rename", "fail"},
		"url-charset": {"utf-8", "latin1", "windows-1252"},
	} {
		_ = root.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // a test has each
	}
	for _, name := range []string{"dir", "cache"} {
		_ = root.MarkFlagDirname(name)
	}
}
