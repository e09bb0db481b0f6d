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
	// CompareFirst asks the caller to compare the two files, or their bytes if it has done that, and to call [Decide] again.
	CompareFirst
	// UpToDate and Skip both keep the target: the first since it has the source's bytes, the second by the caller's choice.
	UpToDate
	Skip
	Replace
	// UseFreeName writes the file under a numbered name instead.
	UseFreeName
)

// Existing is what is known of an existing target.
type Existing struct {
	// Name is how an error calls it.
	Name       string
	IsDir      bool
	Comparison Comparison
	// KeepIfEqual keeps a target that has the source's bytes under every choice, and not only under Update.
	KeepIfEqual bool
	// CannotReplace is nil if Update may replace the target, and otherwise the error to report.
	CannotReplace error
}

// Decide returns what to do about an existing target, given the caller's choice.
func Decide(choice options.IfExists, e Existing) (Action, error) {
	wantsComparison := !e.IsDir && (choice == options.Update || e.KeepIfEqual)
	mayReplace := choice == options.Overwrite || choice == options.Update && e.CannotReplace == nil
	// A likely difference is enough to replace a file, but not to refuse it.
	isUndecided := e.Comparison == Unknown || e.Comparison == LikelyDifferent && !mayReplace
	switch {
	case wantsComparison && e.Comparison == Same:
		return UpToDate, nil
	case wantsComparison && isUndecided:
		return CompareFirst, nil
	case choice == options.Skip:
		return Skip, nil
	case choice == options.Rename:
		return UseFreeName, nil
	case e.IsDir:
		return Refuse, fault.New(fs.ErrExist, "%s is a folder", e.Name)
	case mayReplace:
		return Replace, nil
	case choice == options.Update:
		return Refuse, e.CannotReplace
	case wantsComparison:
		return Refuse, ErrExists(e.Name, "exists and differs")
	}
	return Refuse, ErrExists(e.Name, "exists")
}

// ErrExists returns the error for an existing target that another choice would replace or skip.
func ErrExists(name, problem string) error {
	return fault.New(fault.Mark(fault.ChooseIfExists, fs.ErrExist), "%s %s", name, problem)
}
