package options

import (
	"errors"

	"github.com/fetch/fetch/internal/base/fault"
)

// opNouns are how an error calls each operation.
var opNouns = map[Op]string{
	OpOpen: "reading a file", OpOpenReaderAt: "random access", OpFS: "a file system", OpFetchSums: "reading a checksum file",
	OpStat: "describing a file", OpList: "a listing", OpDownload: "the download of one file", OpDownloadAll: "a batch of downloads",
	OpUpload: "an upload", OpCopy: "a copy", OpCopyAll: "a batch of copies", OpSync: "a sync", OpLock: "a lock", OpVerify: "verifying",
	OpRemove: "a removal", OpRename: "a rename", OpReadArchive: "an archive", OpExtract: "unpacking an archive",
}

// check returns why op cannot obey the options, or nil.
func (o *Options) check(op Op, givenTo scope) error {
	if err := o.checkTaken(op, givenTo); err != nil {
		return err
	}
	return o.checkCombinations()
}

// checkTaken returns an error for the first option that is invalid, or that the table does not let op take.
func (o *Options) checkTaken(op Op, givenTo scope) error {
	if o.err != nil {
		return o.err
	}
	for i := range table {
		r := &table[i]
		if r.isGiven == nil || !r.isGiven(o) {
			continue
		}
		if problem := r.problem(op, givenTo); problem != "" {
			return fault.Mark(errors.ErrUnsupported, fault.Invalid("%s %s", r.noun, problem))
		}
	}
	return nil
}

// problem returns why op refuses the row's option, as the end of a sentence. It is empty if op takes it.
func (r *row) problem(op Op, givenTo scope) string {
	switch {
	case op&(r.obeyedBy|r.ignoredBy) == 0:
		return "does not apply to " + opNouns[op]
	case op&jobLists == 0, r.scope == either, r.scope == givenTo:
		return ""
	case givenTo == oneJob:
		return "is for a whole batch, not for one job"
	}
	return "is not for a whole batch; give it to that file's job"
}

// checkCombinations returns an error for options that contradict each other.
func (o *Options) checkCombinations() error {
	selection, period := o.Selection, o.Selection.Period
	o.Require(period.IsZero() || !selection.Links, "a choice by age applies to the files of a folder, and not to a page's links")
	o.Require(period.Before.IsZero() || period.After.Before(period.Before), "no file can be both that new and that old")
	o.Require(o.IfChanged == nil || !selection.Expands(), "only the reading of one file can depend on whether it has changed")
	o.Require(!o.Move || !o.Delete, "a move empties the source, so the next run would delete the copies")
	o.Require(!o.Check || !o.Move, "a check changes nothing, so it cannot move")
	o.Require(o.MaxDelete == nil || o.Delete, "a limit on deletions is for a sync that deletes")
	o.Refuse(selection.Filter.Validate())
	return o.err
}
