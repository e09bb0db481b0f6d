package curlflags

import (
	"slices"
	"strings"
	"testing"
)

func own(flag string) (name string, takesValue bool) {
	name = map[string]string{"-o": "output", "--output": "output", "-d": "dir", "--dir": "dir", "-q": "quiet", "-r": "recursive", "-J": "server-name", "-h": "help"}[flag]
	return name, name == "output" || name == "dir"
}

// run returns the arguments in our flags, or the error, as for the command that saves.
func run(text string) string {
	line, err := Translate(strings.Fields(text), own)
	if err != nil {
		return "! " + err.Error()
	}
	got := strings.Join(line.Args, " ")
	words := slices.DeleteFunc(slices.Clone(line.Args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	err = line.Check(Run{Saves: true, Named: strings.Contains(got, "--output"), Recursive: strings.Contains(got, "--recursive"), Sources: len(words)})
	if err != nil {
		return "! " + err.Error()
	}
	return got
}

func TestLinesThatRun(t *testing.T) {
	for text, want := range map[string]string{
		"-fsSLo f a://b":               "--quiet --output f a://b",
		"-Lof a://b":                   "--output=f a://b",
		"-o=f -q=false -L=true":        "--output=f --quiet=false",
		"-o -s --output -k":            "--output -s --output -k",
		"-- -s -O f":                   "-- -s -O f",
		"-fOJL a://b":                  "--server-name a://b",
		"-OC - a://b":                  "a://b",
		"-sO a://b -O a://c":           "--quiet a://b a://c",
		"-O example.org/a":             "example.org/a",
		"-qO- a://b":                   "--quiet --output=- a://b",
		"-O - a://b":                   "--output=- a://b",
		"-nv -nc -np -n":               "--if-exists=skip --no-netrc=false",
		"-c file a://b":                "file a://b",
		"-t3 --tries=1 --retry 3":      "--retries=2 --retries=0 --retries=3",
		"-kA x/1 -P d -x http://p:1/":  "--insecure --user-agent=x/1 --dir=d --proxy=http://p:1/",
		"--timeout 5 --progress=dot:1": "--connect-timeout=5 --stall-timeout=5",
		"-d year=2026 -d [1] -d a&b":   "--dir year=2026 --dir [1] --dir a&b",
		"--dir a=1&b=2":                "--dir a=1&b=2",
		"-9q --unknown=1 -":            "-9 --unknown=1 -",
	} {
		if got := run(text); got != want {
			t.Errorf("%s gave %s; want %s", text, got, want)
		}
	}
}

func TestLinesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"-fsSL a://b": "fetch cat URL", "--fail -d dir a://b": "fetch cat URL", "-O f a://b": "fetch -o FILE", "a://b -qO f": "fetch -o FILE",
		"-Oout.txt a://b": "fetch -o FILE", "-O -o f": "no other output", "-C 10": "--range", "-t 0": "1 or more", "-t": "needs a value",
		"-x 16": "--connections", "-x http://b/file": "--keep-path", "-rk": "--insecure", "-r -A *.pdf": "--include", "-r -R x": "--exclude",
		"-c jar -fO a://b": "--cookies", "-help": "--help", "-P -": "active", "-X POST": "no POST", "-XHEAD": "fetch stat", `-d {"secret":1}`: "no POST", "-d a=secret&b=1": "no POST",
		"-sd a=secret": "no POST", "-d @-": "no POST", "--data=secret": "no POST", "--password=secret": "-u USER", "--silent=no": "takes no value",
	} {
		if got := run(text); !strings.HasPrefix(got, "! ") || !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s gave %s; want %s", text, got, want)
		}
	}
}

func TestAWritingCommandTakesDashNForADryRun(t *testing.T) {
	line, err := TranslateWriting(strings.Fields("sync -qn a b"), own)
	if got := strings.Join(line.Args, " "); err != nil || got != "sync --quiet --dry-run a b" {
		t.Errorf("got %s, %v", got, err)
	}
}

// Nearly every letter means something in rsync, so a writing command takes only those that mean the same.
func TestAWritingCommandRefusesTheLettersOfRsync(t *testing.T) {
	for _, name := range Names() {
		if len(name) != 2 || slices.Contains([]string{"-n", "-4", "-6", "-V", "-Z", "-#"}, name) {
			continue
		}
		if line, err := TranslateWriting([]string{"sync", name, "1", "a", "b"}, own); err == nil {
			t.Errorf("%s gave %s", name, line.Args)
		}
	}
}

func TestEachFlagHasOneRow(t *testing.T) {
	var count int
	for _, r := range table() {
		count += len(strings.Fields(r.names))
	}
	if count != len(Names()) {
		t.Errorf("the rows have %d names, of which %d differ", count, len(Names()))
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add("-fsSLo f -nv -qO- --tries=3 -- x")
	f.Add("-d a=b -OC - -é")
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, " ")
		line, err := Translate(args, own)
		if err != nil {
			return
		}
		_ = line.Check(Run{})
		isFlag := func(arg string) bool { return strings.HasPrefix(arg, "-") }
		if !slices.ContainsFunc(args, isFlag) && !slices.Equal(line.Args, args) {
			t.Errorf("got %q", line.Args)
		}
	})
}
