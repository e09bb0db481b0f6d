package signature_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/signature"
)

func TestAChecksumFileOverItsLimitIsRefusedUnread(t *testing.T) {
	content := make([]byte, 100<<20+1)
	for limit, detached := range map[string][]byte{"limit of 64 MiB": nil, "limit of 100 MiB": []byte("any")} {
		_, err := new(signature.Keys).ReadSums(bytes.NewBuffer(content), detached)
		if !errors.Is(err, fetch.ErrTooLarge) || !strings.Contains(err.Error(), limit) {
			t.Errorf("got %v; want the %s", err, limit)
		}
	}
}
