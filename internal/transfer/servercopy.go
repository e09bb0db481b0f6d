package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// errMustStream marks a reason to read the source and upload it instead. That also gives the right error, if the file cannot be copied at all.
var errMustStream = errors.New("the server does not make this copy")

// serverCopy is an upload whose source is on the target's server, which is asked to copy it.
type serverCopy struct {
	*upload
	source *stream.Source
	health *health.Copies
	// info describes the version of the source that is copied.
	info schemes.Info
}

// copySource stores one version of the item's source: on the server where it can, and otherwise by streaming it.
func (u *upload) copySource(ctx context.Context, expected checksum.Expected) error {
	c := u.newServerCopy(expected)
	if c == nil {
		return u.sendSource(ctx, expected)
	}
	refusal := c.run(ctx)
	if !errors.Is(refusal, errMustStream) {
		return refusal
	}
	u.item.Target.Remote.Logger.InfoContext(ctx, "streaming the copy", "url", u.reportedURL().Redacted(), "cause", refusal.Error())
	if fault.Has[*schemes.StatusError](refusal) && errors.Is(refusal, errors.ErrUnsupported) {
		c.health.NoteUnsupported()
	}
	err := u.sendSource(ctx, expected)
	if err == nil && fault.Has[*schemes.StatusError](refusal) {
		c.health.NoteRefusal()
	}
	return err
}

// newServerCopy returns nil if the server is not to be asked. It does no I/O.
func (u *upload) newServerCopy(expected checksum.Expected) *serverCopy {
	file, target := u.item.Source, u.sender.target
	if file.URL.Scheme() != target.URL.Scheme() {
		return nil
	}
	hasChecksum := !expected.IsZero() || !file.Expected.IsZero() || hasChecksumField(target)
	needsBytes := hasChecksum || file.Options.IsRangeOrDecoded()
	// A server that takes a copy for an empty upload would leave nothing to stream.
	isOntoItself := file.URL.Origin() == target.URL.Origin() && slices.Equal(file.URL.Segments(), target.URL.Segments())
	c := &serverCopy{
		upload: u, source: file.Source(file.URL, stream.Use{Listed: file.Entry}),
		health: u.options.Health.Copies(file.URL.Origin(), target.URL.Origin()),
	}
	isPossible := target.CanCopyFrom(c.source.Transfer) && c.health.IsWorthAsking()
	if !isPossible || needsBytes || isOntoItself {
		return nil
	}
	return c
}

// hasChecksumField reports a header of the caller's, such as Content-MD5, that a server checks only against a body.
func hasChecksumField(target *stream.Source) bool {
	for name := range target.Header() {
		contains := func(word string) bool { return strings.Contains(name, word) }
		if !strings.Contains(name, "-Meta-") && slices.ContainsFunc([]string{"Md5", "Crc", "Checksum", "Digest", "Hash"}, contains) {
			return true
		}
	}
	return false
}

// run does all that [upload.sendSource] would, or fails with errMustStream.
func (c *serverCopy) run(ctx context.Context) error {
	if err := c.describeSource(ctx); err != nil {
		return err
	}
	stamp := c.source.StampOf(c.info) // now, since a time that was too new to prove the version may be old enough after the copy
	c.result.Size = c.info.Size
	if err := c.sender.target.CheckSize(c.info.Size); err != nil {
		return err
	}
	if c.action == CompareFirst {
		if err := c.compareFirst(ctx); err != nil {
			return err
		}
	}
	if isSettled := c.action == UpToDate || c.action == Skip; !isSettled && !c.options.DryRun {
		if err := c.store(ctx); err != nil {
			return err
		}
	}
	c.result.Version = stamp
	return nil
}

// describeSource sets c.info, if the source is a plain file at its own URL, and as it was listed.
func (c *serverCopy) describeSource(ctx context.Context) (err error) {
	if c.source.Traits().OneTimeLinks {
		if err := c.sender.target.Fork().CheckCopy(ctx, c.source.URL); err != nil {
			c.health.NoteRefusal()
			return fault.New(errMustStream, "%s", err.Error())
		}
	}
	c.info, err = c.source.StatUnopened(ctx)
	hasSpentAttempts := fault.IsTransient(err) || errors.Is(err, schemes.ErrLogin)
	switch {
	case hasSpentAttempts && len(c.item.Source.Mirrors) == 0:
		return c.source.Failure("open", err)
	case err != nil:
		return fault.New(errMustStream, "the source is not described: %s", err.Error())
	}
	stamp := c.source.StampOf(c.info)
	isPlainFile := c.info.Mode.IsRegular() && HasExactSize(c.info) && IsVersioned(stamp)
	isRedirected := stamp.Location != "" || c.info.URL.Origin() != c.source.URL.Origin()
	isAsExpected := c.source.MatchesListing(c.info) && c.item.Source.CheckSize(c.info.Size) == nil && c.source.CheckSize(c.info.Size) == nil
	if !isPlainFile || isRedirected || !isAsExpected {
		return fault.New(errMustStream, "the source is not as expected")
	}
	return nil
}

// compareFirst is [upload.compare] and the decision that follows. It reads the files only if their descriptions leave that open.
func (c *serverCopy) compareFirst(ctx context.Context) error {
	target, comparison := c.sender.target, Different
	stored, err := target.Fork().Stat(ctx)
	if err == nil && stored.Mode.IsRegular() {
		if comparison, err = c.compareWith(ctx, stored); err != nil {
			return fault.New(errMustStream, "the files could not be compared: %s", err.Error())
		}
	}
	switch {
	case comparison != Same:
	case c.choice.NeverReplaces() || ObjectHeaderOf(target).AreOn(stored):
		c.result.Stored = &stored
	default:
		c.reuploaded, comparison = &stored, Different
	}
	return c.decide(ctx, comparison)
}

func (c *serverCopy) compareWith(ctx context.Context, stored schemes.Info) (Comparison, error) {
	if comparison := c.compareUnread(stored); comparison != Unknown {
		return comparison, nil
	}
	source := Content{Info: c.info, Open: func() (io.ReadCloser, int64, error) {
		body, info, err := openPlain(ctx, c.source.Fork())
		if err == nil && version.Differs(c.info, info) {
			body.Close()
			err = errSourceChanged
		}
		return body, info.Size, err
	}}
	if IsLaterThanCopy(c.info, stored) {
		source.Info = WithoutStaleDigest(c.info)
	}
	return CompareContent(ctx, source, c.item.Target.Content(ctx, c.sender.target.URL, stored, Exactly(&stored)))
}

func (c *serverCopy) compareUnread(stored schemes.Info) Comparison {
	isStore := c.item.Target.IsStore()
	return Compare(Facts{Source: c.info, Target: stored, DoubtsDigest: IsLaterThanCopy(c.info, stored), SourceIsStore: isStore, TargetIsStore: isStore})
}

// store has the server make the copy, and goes on to the next target for as long as one proves to be taken.
func (c *serverCopy) store(ctx context.Context) error {
	request := c.request()
	request.Progress(0)
	copyTo := func(target *stream.Source) (schemes.Info, error) {
		request.Journal = c.item.Target.FreshJournal(ctx, target.URL)
		return target.Copy(ctx, request)
	}
	stored, err := copyTo(c.sender.target)
	for errors.Is(err, fault.ErrTaken) && c.sender.nextTarget != nil {
		next, nameErr := c.sender.nextTarget(ctx)
		if nameErr != nil {
			return nameErr
		}
		c.sender.target = next
		stored, err = copyTo(next)
	}
	if err != nil {
		return markIfRefused(err)
	}
	c.result.Stored, err = c.verify(ctx, stored)
	switch {
	case err != nil && request.IsConditional(): // the copy itself would now fail the condition
		return err
	case err != nil:
		return fault.Mark(errMustStream, err)
	}
	c.health.NoteSuccess()
	request.Progress(c.info.Size)
	return c.flush(ctx)
}

func (c *serverCopy) request() dispatch.ServerCopy {
	request := dispatch.ServerCopy{
		From: c.source.URL, Source: c.info, IfAbsent: c.sender.ifAbsent, IfUnchanged: c.sender.ifUnchanged, Progress: func(int64) {},
		WillBeCompared: c.item.Planned != nil,
		HasSourceBytes: func(stored schemes.Info) bool { return c.compareUnread(stored) == Same },
	}
	if c.reuploaded != nil {
		request.Source = asReupload(dispatch.Payload{Source: func() schemes.Info { return c.info }}, c.sender.target.URL, *c.reuploaded)()
	}
	if planned := c.item.Planned; planned != nil && planned.ModTime != nil {
		request.ModTime = planned.ModTime(request.Source)
	}
	if report := c.progress(); report != nil {
		request.Progress = func(done int64) { report(done, c.info.Size) }
	}
	return request
}

// markIfRefused adds errMustStream to a failure that an upload may not have.
func markIfRefused(err error) error {
	isRefusal := fault.Has[*schemes.StatusError](err) || fault.IsAny(err, errors.ErrUnsupported, schemes.ErrChanged, fs.ErrNotExist)
	if isFinal := fault.IsAny(err, fault.ErrTaken, fault.ErrReplaced, schemes.ErrLogin); isRefusal && !isFinal {
		return fault.Mark(errMustStream, err)
	}
	return err
}

// verify checks the handler's description of the copy, and returns it or a fuller one.
func (c *serverCopy) verify(ctx context.Context, stored schemes.Info) (_ *schemes.Info, err error) {
	if stored.Size < 0 {
		if stored, err = c.lookAtBoth(ctx, stored); err != nil {
			return nil, err
		}
	}
	if c.compareUnread(stored) == Different {
		return nil, fault.New(fault.ErrChecksum, "the server's copy differs from its source")
	}
	return &stored, nil
}

// lookAtBoth describes the copy, if that is still the one that was reported. A server may ignore
// the condition on the source, so that must still be the version which was asked for.
func (c *serverCopy) lookAtBoth(ctx context.Context, reported schemes.Info) (stored schemes.Info, err error) {
	var source schemes.Info
	var sourceErr error
	var looks sync.WaitGroup
	looks.Go(func() { source, sourceErr = c.source.Fork().StatUnqueued(ctx) })
	stored, err = c.sender.target.Fork().StatUnqueued(ctx)
	looks.Wait()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return stored, fault.ErrNotStored
	case errors.Is(err, fs.ErrPermission): // a login that may only write there
		stored, stored.Size = reported, c.info.Size
	case err != nil:
		return stored, err
	case version.Differs(reported, stored):
		return stored, fault.New(fault.ErrReplaced, "another writer has replaced the copy")
	}
	switch {
	case c.compareUnread(stored) == Same:
	case sourceErr != nil:
		return stored, fmt.Errorf("the source cannot be checked after its copy: %w", sourceErr)
	case version.Differs(c.info, source):
		return stored, errSourceChanged
	}
	return stored, nil
}
