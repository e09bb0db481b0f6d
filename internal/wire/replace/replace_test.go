package replace_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/replace"
)

type failures = map[string]failure

func TestUpload(t *testing.T) {
	noTemp := failures{"write t1": refused, "write t2": refused}
	for name, c := range map[string]struct {
		server   *server
		ifAbsent bool
		// steps leaves out the first, which is always "lstat f".
		steps   string
		want    files
		err     error
		warning string
	}{
		"a new file": {
			server: &server{files: files{}},
			steps:  "write t1, rename t1 f", want: files{"f": "new"},
		},
		"an old file": {
			server: &server{files: files{"f": "old"}},
			steps:  "write t1, rename t1 f", want: files{"f": "new"},
		},
		"an old file that must stay": {
			server: &server{files: files{"f": "old"}}, ifAbsent: true,
			want: files{"f": "old"}, err: fault.ErrTaken,
		},
		"a hidden old file that must stay": {
			server: &server{files: files{"f": "old"}, blind: true, noReplace: true}, ifAbsent: true,
			steps: "write t1, rename t1 f, remove t1", want: files{"f": "old"}, err: fault.ErrTaken,
		},
		"a chain of symlinks": {
			server: &server{files: files{"f": "-> g", "g": "-> h"}},
			steps:  "lstat g, lstat h, write t1, rename t1 h", want: files{"f": "-> g", "g": "-> h", "h": "new"},
		},
		"the first temporary name is refused": {
			server: &server{files: files{"f": "old"}, failures: failures{"write t1": refused}},
			steps:  "write t1, write t2, rename t2 f", want: files{"f": "new"},
		},
		"it is refused for now": {
			server: &server{files: files{}, failures: failures{"write t1": refusedForNow}},
			steps:  "write t1", err: fs.ErrPermission,
		},
		"no temporary name": {
			server: &server{files: files{}, failures: noTemp},
			steps:  "write t1, write t2, write f", want: files{"f": "new"},
		},
		"no temporary name, and an old file": {
			server: &server{files: files{"f": "old"}, failures: noTemp},
			steps:  "write t1, write t2", want: files{"f": "old"}, err: fs.ErrPermission,
		},
		"no rename": {
			server: &server{files: files{}, noRename: true},
			steps:  "write f", want: files{"f": "new"},
		},
		"no rename, and an old file": {
			server: &server{files: files{"f": "old"}, noRename: true},
			want:   files{"f": "old"}, err: fs.ErrPermission,
		},
		"no rename, and an old file that is found late": {
			server: &server{files: files{"f": "old"}, noRename: true, blind: true, exclusive: true},
			want:   files{"f": "old"}, err: fs.ErrPermission,
		},
		"no rename, and no way to know": {
			server: &server{files: files{}, noRename: true, blind: true},
			steps:  "write f", want: files{"f": "new"}, warning: "stored in place",
		},
		"a cut in place": {
			server: &server{files: files{}, noRename: true, failures: failures{"write f": lostBefore}},
			steps:  "write f, remove f", err: errLost,
		},
		"a cut in place, where an old file may be hidden": {
			server: &server{files: files{}, noRename: true, blind: true, failures: failures{"write f": lostBefore}},
			steps:  "write f", want: files{"f": "ne"}, err: errLost, warning: "unfinished",
		},
		"a cut in place, in a file that was created as new": {
			server: &server{files: files{}, noRename: true, blind: true, exclusive: true, failures: failures{"write f": lostBefore}},
			steps:  "write f, remove f", err: errLost, warning: "stored in place",
		},
		"a rename is refused for now": {
			server: &server{files: files{"f": "old"}, failures: failures{"rename t1 f": refusedForNow}},
			steps:  "write t1, rename t1 f, remove t1", want: files{"f": "old"}, err: fs.ErrPermission,
		},
		"a swap": {
			server: &server{files: files{"f": "old"}, noReplace: true},
			steps:  "write t1, rename t1 f, rename f o1, rename t1 f, remove o1", want: files{"f": "new"},
		},
		"a swap that cannot start": {
			server: &server{files: files{"f": "old"}, noReplace: true, failures: failures{"rename f o1": refused}},
			steps:  "write t1, rename t1 f, rename f o1, remove t1", want: files{"f": "old"}, err: fs.ErrPermission,
		},
		"a swap that is refused half way": {
			server: &server{files: files{"f": "old"}, failures: failures{"rename t1 f": refused}},
			steps:  "write t1, rename t1 f, rename f o1, rename t1 f, rename o1 f, remove t1", want: files{"f": "old"}, err: fs.ErrPermission,
		},
		"a swap that is cut half way": {
			server: &server{files: files{"f": "old"}, noReplace: true, numbered: map[int]failure{5: lostBefore}},
			steps:  "write t1, rename t1 f, rename f o1, rename t1 f, lstat f, rename o1 f, remove t1", want: files{"f": "old"}, err: errLost,
		},
		"a swap whose last reply is lost": {
			server: &server{files: files{"f": "old"}, noReplace: true, numbered: map[int]failure{5: lostAfter}},
			steps:  "write t1, rename t1 f, rename f o1, rename t1 f, lstat f, lstat t1, remove o1", want: files{"f": "new"}, err: errLost,
		},
		"a swap without removal": {
			server: &server{files: files{"f": "old"}, noReplace: true, failures: failures{"remove o1": refused}},
			steps:  "write t1, rename t1 f, rename f o1, rename t1 f, remove o1", want: files{"f": "new", "o1": "old"}, warning: "could not be removed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.server
			if err := s.upload("f", c.ifAbsent); !errors.Is(err, c.err) {
				t.Errorf("got %v; want %v", err, c.err)
			}
			if got := strings.Join(s.steps[1:], ", "); got != c.steps {
				t.Errorf("the steps were %q; want %q", got, c.steps)
			}
			if !maps.Equal(s.files, c.want) {
				t.Errorf("the server has %q; want %q", s.files, c.want)
			}
			if got := s.log.String(); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
				t.Errorf("the log is %q; want %q", got, c.warning)
			}
		})
	}
}

func TestFortySymlinksAreFollowedAndNoMore(t *testing.T) {
	for count, want := range map[int]error{40: nil, 41: replace.ErrSymlinkLoop} {
		s := &server{files: files{}}
		for i := range count {
			s.files[strconv.Itoa(i)] = "-> " + strconv.Itoa(i+1)
		}
		if err := s.upload("0", false); !errors.Is(err, want) {
			t.Errorf("%d symlinks: got %v; want %v", count, err, want)
		}
	}
}

// eachPairOfFailures calls try with every way for one or two steps to fail, those of the clean-up included.
func eachPairOfFailures(try func(map[int]failure)) {
	const maxSteps = 12
	for first := 1; first <= maxSteps; first++ {
		for second := first; second <= maxSteps; second++ {
			for a := refused; a <= lostAfter; a++ {
				for b := refused; b <= lostAfter; b++ {
					try(map[int]failure{first: a, second: b})
				}
			}
		}
	}
}

// checkSurvival checks that f is whole, that the old file is gone only if the new one has its name, and that each other file is named.
func checkSurvival(t *testing.T, s *server, err error, unnamed ...string) {
	t.Helper()
	fail := func(problem string) {
		t.Fatalf("%s: %v led to %q, then %q and %v", problem, s.numbered, s.steps, s.files, err)
	}
	switch isReplaced := s.files["f"] == "new"; {
	case isReplaced:
	case err == nil:
		fail("a success without the new file")
	case s.has("f") && s.files["f"] != "old":
		fail("the target is damaged")
	case !slices.Contains(slices.Collect(maps.Values(s.files)), "old"):
		fail("the old file is lost")
	}
	for path := range s.files {
		isNamed := strings.Contains(s.log.String(), path) && (err == nil || strings.Contains(err.Error(), path))
		if !isNamed && !slices.Contains(unnamed, path) {
			fail(path + " is left, and not named")
		}
	}
}

func TestNoFailureOfAnUploadLosesTheOldFile(t *testing.T) {
	for _, noReplace := range []bool{false, true} {
		eachPairOfFailures(func(numbered map[int]failure) {
			s := &server{files: files{"f": "old"}, noReplace: noReplace, numbered: numbered}
			checkSurvival(t, s, s.upload("f", false), "f")
		})
	}
}

func TestNoFailureOfASwapLosesEitherFile(t *testing.T) {
	for _, noReplace := range []bool{false, true} {
		eachPairOfFailures(func(numbered map[int]failure) {
			s := &server{files: files{"f": "old", "source": "new"}, noReplace: noReplace, numbered: numbered}
			err := s.attempt(func(a *replace.Attempt) error { return a.Swap(s, "source", "f", "o1") })
			checkSurvival(t, s, err, "f", "source")
			if s.files["f"] != "new" && s.files["source"] != "new" {
				t.Fatalf("%v led to %q, and lost the source", numbered, s.steps)
			}
		})
	}
}

func TestAnotherWritersFileIsNotTakenForTheEndOfASwap(t *testing.T) {
	s := &server{files: files{"f": "old", "source": "new"}, failures: failures{"rename source f": lostBefore}}
	s.before = func(step string) {
		if step == "lstat f" {
			s.files["f"] = "another's"
		}
	}
	err := s.attempt(func(a *replace.Attempt) error { return a.Swap(s, "source", "f", "o1") })
	if want := (files{"f": "another's", "o1": "old", "source": "new"}); !maps.Equal(s.files, want) || !strings.Contains(fmt.Sprint(err), "o1") {
		t.Errorf("got %v, and the server has %q", err, s.files)
	}
}

func TestARefusedRenameIsRememberedForNewFilesInItsFolder(t *testing.T) {
	s := &server{files: files{"d/old": "old"}, failures: failures{"rename t1 d/f": refused, "write d/bad": refused}}
	if err := s.upload("d/f", false); !fault.IsTransient(err) {
		t.Errorf("got %v; want an error that is retried", err)
	}
	for _, c := range [][2]string{
		{"d/f", "write d/f"}, {"d/old", "write t1"}, {"e/f", "write t1"},
		{"d/bad", "write d/bad"}, {"d/g", "write t1"}, // a name that is refused in place too casts doubt on the memory
	} {
		s.steps = nil
		if _ = s.upload(c[0], false); s.steps[1] != c[1] {
			t.Errorf("%s: the steps were %q; want %q second", c[0], s.steps, c[1])
		}
	}
}

func TestOnlyAnAttemptsOwnPartIsOverwritten(t *testing.T) {
	s := &server{files: files{}, noRename: true, exclusive: true}
	for i, c := range []struct {
		failures failures
		want     error
		content  string
	}{
		{failures{"write f": lostBefore, "remove f": refused}, errLost, "ne"},
		{failures{"write f": refused}, fs.ErrPermission, "ne"},
		{nil, nil, "new"},
		{nil, fault.ErrTaken, "new"},
	} {
		s.failures = c.failures
		if err := s.upload("f", true); !errors.Is(err, c.want) || s.files["f"] != c.content {
			t.Fatalf("attempt %d: got %v, and the server has %q", i+1, err, s.files)
		}
	}
}

func TestALeftoversNameIsRedacted(t *testing.T) {
	s := &server{files: files{}, noRename: true, blind: true, failures: failures{"write secret": lostBefore}}
	if said := fmt.Sprint(s.upload("secret", false), s.log.String()); strings.Contains(said, "secret") || !strings.Contains(said, "***") {
		t.Errorf("got %q", said)
	}
}
