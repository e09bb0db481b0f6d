package cli

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
)

// parseChmod takes a mode in octal, or in letters as chmod does. Letters modify the permissions that a new file would get.
func parseChmod(text string) (fs.FileMode, error) {
	bits, ok := parseMode(text, umask())
	switch {
	case !ok:
		return 0, errors.New("write a mode such as 755, 600, +x or u+x,go-r, without setuid or the like")
	case bits&0o400 == 0:
		return 0, errors.New("the owner must be able to read the file, or no later run could check it")
	}
	return bits, nil
}

func parseMode(text string, umask fs.FileMode) (bits fs.FileMode, ok bool) {
	if octal, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 9); err == nil {
		return fs.FileMode(octal), true
	}
	bits = 0o666 &^ umask
	for clause := range strings.SplitSeq(text, ",") {
		at := strings.IndexAny(clause, "+-=")
		if at < 0 {
			return 0, false
		}
		who, knowsWho := bitsOf(clause[:at], map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777})
		what, knowsWhat := bitsOf(clause[at+1:], map[rune]fs.FileMode{'r': 0o444, 'w': 0o222, 'x': 0o111})
		if !knowsWho || !knowsWhat {
			return 0, false
		}
		if who == 0 {
			who = fs.ModePerm &^ umask
		}
		switch clause[at] {
		case '+':
			bits |= who & what
		case '-':
			bits &^= who & what
		case '=':
			bits = bits&^who | who&what
		}
	}
	return bits, true
}

func bitsOf(letters string, values map[rune]fs.FileMode) (sum fs.FileMode, ok bool) {
	for _, letter := range letters {
		if values[letter] == 0 {
			return 0, false
		}
		sum |= values[letter]
	}
	return sum, true
}
