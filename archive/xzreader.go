package archive

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"hash"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/mikelolasagasti/xz"
	"golang.org/x/sync/semaphore"
)

// The memory for the blocks of an xz stream. One whose dictionary leaves no room for another is decoded alone.
const (
	sharedDictionaries = 16 << 20
	// sharedPacked lets the next block be reached while one is being decoded.
	sharedPacked = 4 << 20
	// sharedPlain takes what is decoded before its turn.
	sharedPlain = 5 << 20
	// Each block also has at least this much of either, and more if its dictionary leaves some of its share.
	ownPacked, ownPlain = 128 << 10, 256 << 10
	maxDecoders         = 8
)

// xzReader decodes the blocks of one xz stream on several goroutines, and returns their content in order.
// An error comes after all the content that precedes it.
type xzReader struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	dictionaries  *semaphore.Weighted
	packed, plain quota
	decoders      xzDecoders

	// blocks has those that were started. err is set before it is closed.
	blocks  chan *xzBlock
	err     error
	current *xzBlock
}

// xzBlock is a block from when its header is read until its content has been.
type xzBlock struct {
	packed, plain *pipe
	// share is what it holds of sharedDictionaries.
	share int64
	// stated is the check that follows it. It is set before packed ends.
	stated []byte
}

type lzma2Decoder struct {
	xz         *xz.Reader
	dictionary int
}

// xzDecoders has the idle decoders of one archive, whose dictionaries later blocks and streams use again.
type xzDecoders chan *lzma2Decoder

func newXZDecoders() xzDecoders { return make(xzDecoders, maxDecoders) }

func (d xzDecoders) open(r *bufio.Reader) (io.Reader, error) { return newXZ(r, unknownSize, d) }

// newXZ returns an [io.ReadCloser]. maxPlain is the size of the content, if a zip states it.
func newXZ(r io.Reader, maxPlain uint64, decoders xzDecoders) (io.Reader, error) {
	stream, err := newXZStream(r, maxPlain)
	if err != nil {
		return nil, err
	}
	x := &xzReader{
		dictionaries: semaphore.NewWeighted(sharedDictionaries), packed: newQuota(sharedPacked), plain: newQuota(sharedPlain),
		decoders: decoders, blocks: make(chan *xzBlock, maxDecoders),
	}
	x.ctx, x.cancel = context.WithCancel(context.Background())
	x.running.Go(func() {
		defer close(x.blocks)
		for x.err == nil {
			x.err = x.feedBlock(stream)
		}
	})
	return x, nil
}

func (x *xzReader) Read(p []byte) (int, error) {
	for {
		if x.current == nil {
			if x.current = <-x.blocks; x.current == nil {
				return 0, x.err
			}
		}
		if n, err := x.current.plain.Read(p); !isEnd(err) {
			return n, err
		}
		x.dictionaries.Release(x.current.share)
		x.current = nil
	}
}

// Close waits for a read of the input that is under way.
func (x *xzReader) Close() error {
	x.cancel()
	x.running.Wait()
	return nil
}

// feedBlock starts decoding the stream's next block, and reads that to its end. After the last, it returns [io.EOF].
func (x *xzReader) feedBlock(stream *xzStream) error {
	header, err := stream.startBlock()
	if err != nil {
		return err
	}
	b, err := x.admit(header.dictionary)
	if err != nil {
		return err
	}
	x.blocks <- b
	check := stream.newCheck()
	x.running.Go(func() { b.plain.end(x.decode(b, header, check)) })

	chunks := &lzma2Chunks{in: stream.in}
	if err = chunks.fillWithStream(b.packed, header.dictionary); err == nil {
		b.stated, err = stream.endBlock(chunks.plain)
	}
	b.packed.end(err)
	return err
}

// admit waits until there is a core and memory for a block with that dictionary.
func (x *xzReader) admit(dictionary int) (*xzBlock, error) {
	const half = sharedDictionaries / 2
	// Blocks are a few times their dictionary, so more of them at once would only wait for sharedPlain.
	share := max(min(2*dictionary, half), sharedDictionaries/min(runtime.GOMAXPROCS(0), maxDecoders))
	packed, plain, spare := x.packed, x.plain, share-dictionary
	if isAlone := max(share, dictionary) > half; isAlone {
		share, packed, plain, spare = sharedDictionaries, nil, nil, 0
	}
	b := &xzBlock{share: int64(share)}
	b.packed = newPipe(max(ownPacked, spare/4), packed, x.ctx.Done())
	b.plain = newPipe(max(ownPlain, spare*3/4), plain, x.ctx.Done())
	return b, x.dictionaries.Acquire(x.ctx, b.share)
}

// decode fills b.plain, and verifies it. check is nil if the stream has none.
func (x *xzReader) decode(b *xzBlock, header xzBlockHeader, check hash.Hash) error {
	decoder := x.decoders.get(header.dictionary)
	defer x.decoders.put(decoder)
	if err := decoder.xz.Reset(b.packed); err != nil {
		return err
	}
	var plain io.Reader = decoder.xz
	for _, undo := range header.filters {
		plain = undo(plain)
	}
	if check == nil {
		return b.plain.fill(plain)
	}
	if err := b.plain.fill(io.TeeReader(plain, check)); err != nil {
		return err
	}
	sum := check.Sum(nil)
	if len(sum) < sha256.Size {
		slices.Reverse(sum) // a CRC is stored with its low byte first
	}
	if !bytes.Equal(sum, b.stated) {
		return errXZCheck
	}
	return nil
}

// get returns an idle decoder with that dictionary, or else a new one. It drops the others that it finds.
func (d xzDecoders) get(dictionary int) *lzma2Decoder {
	for {
		select {
		case decoder := <-d:
			if decoder.dictionary == dictionary {
				return decoder
			}
		default:
			reader, _ := xz.NewReader(nil, maxDictionary) // with no input, it cannot fail
			return &lzma2Decoder{reader, dictionary}
		}
	}
}

// put keeps the decoder, if there is room.
func (d xzDecoders) put(decoder *lzma2Decoder) {
	select {
	case d <- decoder:
	default:
	}
}
