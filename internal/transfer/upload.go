package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var errSourceChanged = fault.New(schemes.ErrChanged, "the source changed while it was being copied")

// upload is the copy of one item to a server. It decides what becomes of an existing file, and opens the source for a [sender].
type upload struct {
	item    *Item
	options *options.Options
	sender  sender
	names   freeNames
	// choice is the caller's, with Overwrite for Update: nothing on a server says where a file came from.
	choice options.IfExists
	// action is the decision so far. It is Replace if the name is free, or is not known to be.
	action Action
	// reuploaded, if not nil, describes the object that is uploaded again, since it has the source's bytes and lacks only the caller's headers.
	reuploaded *schemes.Info
	result     Result
}

func newUpload(item *Item) *upload {
	to := item.Target.Remote
	target := to.Transfer(item.Target.URL.Join(item.WritePath()...))
	u := &upload{item: item, options: to.Options, choice: to.Options.IfExists, action: Replace}
	u.names = freeNames{wanted: target.URL, to: to}
	u.result = Result{Index: to.Index, Size: -1}
	u.sender = sender{target: target, ifAbsent: u.choice.NeverReplaces(), logger: to.Logger}
	u.sender.records, u.sender.sourcePath = item.Target.records(), item.sourcePath()
	switch u.choice {
	case options.Update:
		u.choice = options.Overwrite
	case options.Rename:
		u.sender.nextTarget = u.names.next
	}
	if item.Reader != nil && !item.ReaderIsThrottled {
		u.sender.rate = to.Rate
	}
	if listed := item.Planned; listed != nil {
		u.reuploaded, u.sender.mustStay = listed.LacksHeader, true
		// A slow move could otherwise undo a later run's, whose source is gone.
		if u.options.Move || u.choice.NeverReplaces() {
			u.sender.ifAbsent, u.sender.ifUnchanged = listed.Old == nil, listed.Old
		}
		u.choice, u.sender.nextTarget = options.Overwrite, nil // the planner has chosen, and chooses again after a race
	}
	return u
}

func (u *upload) run(ctx context.Context) Result {
	err := u.copy(ctx)
	if lostRace := errors.Is(err, fault.ErrTaken); lostRace && u.choice != options.Rename && u.choice.NeverReplaces() {
		u.action, err = Decide(u.choice, Existing{Name: "the file"})
	}
	isNotModified := u.item.Source != nil && u.item.Source.IsNotModified(err)
	switch {
	case isNotModified:
		u.result.Status, err = Unchanged, nil
	case u.action == UpToDate:
		u.result.Status = Unchanged
	case u.action == Skip:
		u.result.Status, u.result.Bytes, u.result.Size = Skipped, 0, -1
	case u.result.Status != Resumed:
		u.result.Status = Saved
	}
	if err == nil || errors.Is(err, fs.ErrExist) {
		u.discardLeftovers(ctx)
	}
	u.result.URL, u.result.Err = u.reportedURL().Redacted(), u.sender.target.Failure("upload", err)
	return u.result
}

// reportedURL returns the URL that the file has in the end, which is never a temporary one.
func (u *upload) reportedURL() *uri.URL {
	if u.item.Planned != nil {
		return u.item.Target.URL.Join(u.item.Path...)
	}
	return u.sender.target.URL
}

// progress returns the function for the upload's reports, or nil. It prefers the source's handle, since many files share the target's.
func (u *upload) progress() func(done, size int64) {
	if source := u.item.Source; source != nil {
		return source.Progress(u.reportedURL(), "")
	}
	return u.item.Target.Remote.Progress(u.reportedURL(), "")
}

func (u *upload) copy(ctx context.Context) error {
	to, source := u.item.Target.Remote, u.item.Source
	expected, err := to.ChecksumsOfOne(u.sender.target.URL)
	if err = cmp.Or(checkNoFragment(u.sender.target.URL), err); err != nil {
		return err
	}
	if source != nil && source.Options.Queue {
		var release func()
		if ctx, release, err = to.Dispatcher.AcquireSlots(ctx, to.Options.Tenants, source.URL, u.sender.target.URL); err != nil {
			return err
		}
		defer release()
	}
	if err := u.lookAtTarget(ctx); err != nil || u.action == Skip {
		return err
	}
	if source == nil {
		payload := readerPayload(u.item.Reader, expected)
		payload.MayAbort = u.item.MayAbort
		return u.send(ctx, payload)
	}
	if u.mayReplace() {
		source.GuardReplacing(openReplaced(ctx, u.sender.target))
	}
	for {
		err := u.copySource(ctx, expected)
		// A sync wants whatever version is the latest. Any other caller meant the one that was opened, and not a log that has just been emptied.
		hasSourceChanged := errors.Is(err, schemes.ErrChanged) && !errors.Is(err, fault.ErrReplaced)
		if mayRestart := hasSourceChanged && u.item.Planned != nil; !mayRestart || u.sender.target.Restart(ctx, err, true) != nil {
			return err
		}
	}
}

// mayReplace reports that the upload could replace a file.
func (u *upload) mayReplace() bool {
	if planned := u.item.Planned; planned != nil {
		return planned.Old != nil
	}
	return !u.choice.NeverReplaces()
}

// lookAtTarget makes the first decision. It asks whether the file exists only if that would keep it.
func (u *upload) lookAtTarget(ctx context.Context) error {
	if u.item.Planned != nil {
		return nil
	}
	if u.choice.NeverReplaces() {
		if exists, err := isTaken(ctx, u.sender.target); !exists {
			return err
		}
	}
	return u.decide(ctx, Unknown)
}

// decide calls [Decide] with that comparison, and moves on to a free name if it says so.
func (u *upload) decide(ctx context.Context, comparison Comparison) (err error) {
	u.action, err = Decide(u.choice, Existing{Name: "the file", Comparison: comparison, KeepIfEqual: u.options.KeepEqual})
	if u.action != UseFreeName {
		return err
	}
	free, err := u.names.next(ctx)
	if err == nil {
		u.sender.target = free
	}
	return err
}

// sendSource sends one version of the item's source.
func (u *upload) sendSource(ctx context.Context, expected checksum.Expected) error {
	buffers, listed := u.item.Buffers, u.item.Source.Listed
	isLimited, isSizeListed := buffers != nil && u.item.Target.IsStore(), listed != nil && listed.Size >= 0
	if isLimited && isSizeListed { // it can wait without keeping the source open
		release, err := buffers.reserve(ctx, listed.Size)
		if err != nil {
			return err
		}
		defer release()
	}
	source := &uploadSource{item: u.item, expected: expected, skipsMetadata: u.reuploaded != nil}
	if from := u.item.Source; from.URL.Scheme() == u.sender.target.URL.Scheme() {
		source.isWithinStore = u.sender.target.SharesStore(from.Transfer(from.URL).Transfer)
	}
	defer source.close()
	payload, err := source.payload(ctx)
	if err != nil {
		return err
	}
	if isLimited && !isSizeListed {
		release, err := buffers.reserveFor(ctx, &payload)
		if err != nil {
			return err
		}
		defer release()
	}
	if err = u.send(ctx, payload); err == nil {
		u.result.Version, u.result.Sent = source.version(), source.digests()
	}
	return err
}

// send compares the payload with the target if that is yet to be done, and stores it unless that settles the matter.
func (u *upload) send(ctx context.Context, payload dispatch.Payload) error {
	u.result.Size = payload.Size
	if err := u.sender.target.CheckSize(payload.Size); err != nil {
		return err
	}
	if u.action == CompareFirst {
		comparison, err := u.compare(ctx, &payload)
		if err == nil {
			err = u.decide(ctx, comparison)
		}
		if err != nil {
			return err
		}
	}
	if isSettled := u.action == UpToDate || u.action == Skip; isSettled || u.options.DryRun {
		return nil
	}
	if u.reuploaded != nil {
		payload.Source = asReupload(payload, u.sender.target.URL, *u.reuploaded)
	}
	u.sender.progress = u.progress()
	sent, err := u.sender.send(ctx, payload)
	u.result.Bytes, u.result.Size, u.result.Stored = u.result.Bytes+sent.bytes-sent.inherited, sent.bytes, sent.stored
	if err != nil {
		return err
	}
	if sent.inherited > 0 {
		u.result.Status = Resumed
	}
	return u.flush(ctx)
}

// flush makes the new file outlast a power cut, if the caller has asked for that.
func (u *upload) flush(ctx context.Context) error {
	if !u.options.Fsync {
		return nil
	}
	file := u.sender.target.Fork()
	return file.Failure("flush", file.Flush(ctx))
}

// compare returns Same if the target has the payload's bytes and, if it may be replaced, the caller's headers. Otherwise it rewinds
// the payload for sending. It returns Different without proof if the payload cannot be rewound, or if the login may write but not read the target.
func (u *upload) compare(ctx context.Context, payload *dispatch.Payload) (Comparison, error) {
	if payload.Rewind == nil || payload.Size < 0 {
		return Different, nil
	}
	target := u.sender.target
	stored, err := target.Fork().Stat(ctx)
	// The source's digest is left out: it must be read in any case, since a checksum may apply to it.
	source := Content{Info: schemes.Info{Size: payload.Size}}
	if isFile := err == nil && stored.Mode.IsRegular(); !isFile || Compare(Facts{Source: source.Info, Target: stored}) == Different {
		return Different, nil
	}
	isRead := false
	source.Open = func() (_ io.ReadCloser, _ int64, err error) {
		if isRead {
			payload.Body, err = payload.Rewind()
		}
		isRead = true
		return io.NopCloser(payload.Body), payload.Size, err
	}
	comparison, err := CompareContent(ctx, source, Content{Info: stored, Open: func() (io.ReadCloser, int64, error) {
		body, info, err := openPlain(ctx, target.Fork())
		return body, info.Size, err
	}})
	if _, isTargetError := errors.AsType[*TargetError](err); err != nil && !isTargetError {
		return Unknown, err
	}
	if comparison == Same {
		if u.choice.NeverReplaces() || ObjectHeaderOf(target).AreOn(stored) {
			return Same, nil
		}
		u.reuploaded = &stored
	}
	_, _, err = source.Open() // this rewinds the payload
	return Different, err
}

// openReplaced returns how the guard reads the file at target. One that cannot be read gives
// no bytes, since a drop box would otherwise take no page at all.
func openReplaced(ctx context.Context, target *stream.Source) func() (io.ReadCloser, error) {
	if htmlpage.IsPageName(dispatch.BaseName(target.URL)) {
		return nil
	}
	return func() (io.ReadCloser, error) {
		old, _, err := openPlain(ctx, target.Fork())
		if err != nil {
			return io.NopCloser(strings.NewReader("")), nil //nolint:nilerr // as said above
		}
		return old, nil
	}
}

// checkNoFragment refuses a "#" that would cut the name short. One that starts a checksum is meant.
func checkNoFragment(u *uri.URL) error {
	sum, err := checksum.FromFragment(u)
	if isMeant := !u.HasFragment() || !sum.IsZero(); isMeant || err != nil {
		return err
	}
	spelling := "%23"
	if !u.HasQuery() && !strings.Contains(u.Fragment(), "=") { // either may hold a secret
		spelling = "%23, as in " + u.WithoutFragment().Redacted() + "%23" + strings.ReplaceAll(u.Fragment(), "#", "%23")
	}
	return fault.Invalid(`a "#" would cut the name short; write it as %s`, spelling)
}
