package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/signature"
)

// readSigners returns nil if there are none.
func (s *session) readSigners() (*signature.Keys, error) {
	f := s.flags
	if len(f.signers) == 0 {
		return nil, nil
	}
	if len(f.signatures) > 0 && len(f.signatures) != max(len(f.sums), 1) {
		return nil, usage("give one --signature for each --sums, in their order, or one for the download")
	}
	keys := new(signature.Keys)
	for _, name := range f.signers {
		if isURL(name, s.app.registry) {
			return nil, usage("--signer takes a local file: a key is never looked up, so save it first")
		}
		_, err := readFile(expandHome(name), func(r io.Reader) (*signature.Keys, error) { return keys, keys.Add(r) })
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// signatureOption is for the download itself.
func (s *session) signatureOption(ctx context.Context) (fetch.Option, error) {
	if len(s.flags.signatures) > 0 && !s.jobs.isOne() {
		return nil, usage("without --sums, --signature is that of one file")
	}
	detached, err := s.readSignature(ctx, 0)
	return s.signers.Option(detached), err
}

func (s *session) readSignedSums(ctx context.Context, i int) (*fetch.Sums, error) {
	detached, err := s.readSignature(ctx, i)
	if err != nil {
		return nil, err
	}
	content, shown, err := s.readWhole(ctx, s.flags.sums[i])
	if err != nil {
		return nil, err
	}
	sums, err := s.signers.ReadSums(bytes.NewBuffer(content), detached)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	return sums, nil
}

// readSignature returns nil if none was named.
func (s *session) readSignature(ctx context.Context, i int) ([]byte, error) {
	if len(s.flags.signatures) == 0 {
		return nil, nil
	}
	content, _, err := s.readWhole(ctx, s.flags.signatures[i])
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fetch.ErrChecksum, "the signature is missing: %v", err)
	}
	return content, err
}

// readWhole reads a path, a URL or "-", and returns a name for it that may be shown.
func (s *session) readWhole(ctx context.Context, name string) (content []byte, shown string, err error) {
	u, err := s.remoteFile(name)
	if err != nil {
		return nil, "", err
	}
	if u == nil {
		content, err = readInput(ctx, name, readBytes)
		return content, name, err
	}
	options := append(slices.Clip(s.accessToSums(u)), s.batch, fetch.WithCompression(), fetch.WithAcceptHTML())
	r, err := s.client.Open(ctx, u.String(), options...)
	if err != nil {
		return nil, "", err
	}
	defer r.Close()
	content, err = readBytes(r)
	return content, u.Redacted(), err
}
