package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const examples = `  fetch https://example.org/a.iso             save a.iso; run it again to resume
  fetch --sums URL/SHA256SUMS URL/a.iso       verify it as it arrives
  fetch -i urls.txt -d downloads              save a list, in parallel
  fetch -r ftp://example.org/pub/             mirror a folder into ./pub/
  fetch sync results s3://bucket/results      make one folder equal to another
  fetch s3://bucket/key                       or from gs://, az:// and hf://
  fetch --extract -d tool URL/tool.tar.gz     unpack an archive
  fetch cat URL/a.tar | tar x                 stream to a pipe`

const exitCodes = `Exit codes:
  0 done   1 other   2 usage   3 local I/O   4 network   5 TLS   6 login
  7 refused   8 server error   9 not found   10 integrity   130 interrupted
`

// help opens with examples, and shows the flags in their groups.
func (a *app) help(cmd *cobra.Command, _ []string) {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n", strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")))
	if cmd.Example != "" {
		fmt.Fprintf(&b, "Examples:\n%s\n\n", cmd.Example)
	}
	fmt.Fprintf(&b, "Usage:\n  %s\n", cmd.UseLine())
	if cmd.HasAvailableSubCommands() {
		b.WriteString("\nCommands:\n")
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				fmt.Fprintf(&b, "  %-12s%s\n", sub.Name(), sub.Short)
			}
		}
	}
	for _, group := range a.flags.groups {
		shown := pflag.NewFlagSet("", pflag.ContinueOnError)
		shown.SortFlags = false
		group.VisitAll(func(flag *pflag.Flag) {
			if cmd.Flags().Lookup(flag.Name) == flag {
				shown.AddFlag(asUsedBy(cmd, *flag))
			}
		})
		if shown.HasAvailableFlags() {
			fmt.Fprintf(&b, "\n%s:\n%s", group.Name(), shown.FlagUsages())
		}
	}
	if !cmd.HasParent() {
		b.WriteString("\n" + exitCodes + a.build.reword("\nSee also: fetch COMMAND --help, fetch --version\n"))
	}
	fmt.Fprint(cmd.OutOrStdout(), b.String())
}

// asUsedBy words a shared flag as the command's annotation of that name does, if it has one.
func asUsedBy(cmd *cobra.Command, flag pflag.Flag) *pflag.Flag {
	flag.Usage = cmp.Or(cmd.Annotations[flag.Name], flag.Usage)
	return &flag
}

// flagError answers the habits of curl and wget.
func (a *app) flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usage("%v", err)
	}
	name, dashes := unknown.GetSpecifiedName(), "--"
	if unknown.GetSpecifiedShortnames() != "" {
		dashes = "-"
	}
	var hint string
	switch name {
	case "O", "remote-name", "output-document":
		hint = "fetch saves under the URL's name by default; -o FILE chooses another, and fetch cat URL writes to stdout"
	case "f", "s", "S", "fail", "silent", "show-error":
		hint = "for curl -fsSL URL, use fetch cat URL: failing on errors and following redirects are the default, and -q is silent"
	case "C", "N", "continue-at", "timestamping":
		hint = "resuming, and skipping what is up to date, are the default"
	case "k", "no-check-certificate":
		hint = "use --cacert FILE, or --insecure"
	case "P", "directory-prefix", "output-dir":
		hint = "use -d DIR"
	case "I", "head", "spider":
		hint = "use fetch stat URL"
	case "T", "upload-file":
		hint = "use fetch put FILE URL"
	case "x":
		hint = "use --proxy URL, or --connections N for aria2's -x"
	case "m", "mirror":
		hint = "use -r to mirror, or --max-time for curl's -m"
	}
	return usage("there is no flag %s%s; %s", dashes, name, cmp.Or(a.build.reword(hint), "see "+cmd.CommandPath()+" --help"))
}
