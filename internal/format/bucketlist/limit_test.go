package bucketlist_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/schemes"
)

func TestShortElementsCannotFillTheMemory(t *testing.T) {
	testenv.Long(t)
	for element, limit := range map[string]string{"<Contents/>": "limit of 250000 entries", "<a>": "limit of 1048576 bytes"} {
		_, err := bucketlist.ReadS3([]byte("<ListBucketResult>" + strings.Repeat(element, 400_000) + "</ListBucketResult>"))
		if !errors.Is(err, schemes.ErrTooLarge) || !strings.Contains(err.Error(), limit) {
			t.Errorf("%s: got %v", element, err)
		}
	}
}
