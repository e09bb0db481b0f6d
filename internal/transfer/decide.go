package transfer

import (
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
)

// This file decides what becomes of an existing target. It does no I/O.

// Action is what to do about an existing target.
type Action int

// The actions.
const (
	// Refuse comes with the reason, as an error.
	Refuse Action = iota
	// CompareFirst means: get a firmer [Answer], and decide again.
	CompareFirst
	// Keep leaves the target because it is up to date, and Leave because the caller chose to skip it.
	Keep
	Leave
	Replace
	// UseFreeName writes the file under a numbered name instead.
	UseFreeName
)

// Existing is what is known of an existing target.
type Existing struct {
	// Name is how an error calls it.
	Name   string
	IsDir  bool
	Answer Answer
	// KeepsEqual keeps a target that has the source's bytes under every choice, and not only under Update.
	KeepsEqual bool
	// Protection, if not nil, is why Update may not replace the target.
	Protection error
}

// Decide returns what to do about an existing target, given the caller's choice.
func Decide(choice options.IfExists, e Existing) (Action, error) {
	compares := !e.IsDir && (choice == options.Update || e.KeepsEqual)
	mayReplace := choice == options.Overwrite || choice == options.Update && e.Protection == nil
	isUndecided := e.Answer == Unknown || e.Answer == LikelyDifferent && !mayReplace
	switch {
	case compares && e.Answer == Same:
		return Keep, nil
	case compares && isUndecided:
		return CompareFirst, nil
	case choice == options.Skip:
		return Leave, nil
	case choice == options.Rename:
		return UseFreeName, nil
	case e.IsDir:
		return Refuse, fault.New(fs.ErrExist, "%s is a folder", e.Name)
	case mayReplace:
		return Replace, nil
	case choice == options.Update:
		return Refuse, e.Protection
	case compares:
		return Refuse, ErrExists(e.Name, "exists and differs")
	}
	return Refuse, ErrExists(e.Name, "exists")
}

// ErrExists returns the error for an existing target that another choice would replace or skip.
func ErrExists(name, problem string) error {
	return fault.New(fault.Mark(fault.ChooseIfExists, fs.ErrExist), "%s %s", name, problem)
}
