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

// readSigners reads the keys of --signer. It returns nil if there are none.
func (c *checks) readSigners() (*signature.Keys, error) {
	f := c.flags
	if len(f.signers) == 0 {
		return nil, nil
	}
	if len(f.signatures) > 0 && len(f.signatures) != max(len(f.sums), 1) {
		return nil, usage("give one --signature for each --sums, in their order, or one for the download")
	}
	keys := new(signature.Keys)
	for _, name := range f.signers {
		if isURL(name, c.session.app.registry) {
			return nil, usage("--signer takes a local file: a key is never looked up, so save it first")
		}
		_, err := readFile(expandHome(name), func(r io.Reader) (*signature.Keys, error) { return keys, keys.Add(r) })
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// signatureOption returns the option that verifies the download itself, and not a checksum file, by a signature.
func (c *checks) signatureOption(ctx context.Context) (fetch.Option, error) {
	isOneFile := func() bool { return c.session.jobs.countUpTo(2) == 1 && !c.flags.expands() }
	if len(c.flags.signatures) > 0 && !isOneFile() {
		return nil, usage("without --sums, --signature is that of one file")
	}
	detached, err := c.readSignature(ctx, 0)
	return c.signers.Option(detached), err
}

// readSignedSums reads the i-th file of --sums, and verifies its signature.
func (c *checks) readSignedSums(ctx context.Context, i int) (*fetch.Sums, error) {
	detached, err := c.readSignature(ctx, i)
	if err != nil {
		return nil, err
	}
	content, err := c.readWhole(ctx, c.flags.sums[i])
	if err != nil {
		return nil, err
	}
	sums, err := c.signers.ReadSums(bytes.NewBuffer(content), detached)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.redactedSumsName(i), err)
	}
	return sums, nil
}

// readSignature reads the i-th file of --signature. It returns nil if there is none.
func (c *checks) readSignature(ctx context.Context, i int) ([]byte, error) {
	if len(c.flags.signatures) == 0 {
		return nil, nil
	}
	content, err := c.readWhole(ctx, c.flags.signatures[i])
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fetch.ErrChecksum, "the signature is missing: %v", err)
	}
	return content, err
}

// readWhole reads a path, a URL or "-".
func (c *checks) readWhole(ctx context.Context, name string) ([]byte, error) {
	u, err := c.session.remoteFile(name)
	if err != nil {
		return nil, err
	}
	if u == nil {
		return readInput(ctx, name, readBytes)
	}
	options := append(slices.Clip(c.session.accessToSums(u)), c.session.batch, fetch.WithCompression(), fetch.WithAcceptHTML())
	r, err := c.session.client.Open(ctx, u.String(), options...)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return readBytes(r)
}
