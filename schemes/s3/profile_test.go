package s3_test

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/schemes/s3"
)

func TestNestedEndpoints(t *testing.T) {
	for name, c := range map[string]struct{ config, credentials, profile string }{
		"under s3":           {config: "[default]\ns3 =\n  signature_version = s3v4\n  endpoint_url = RIGHT\nregion = us-east-1\n"},
		"under s3api":        {config: "[default]\ns3api =\n\tendpoint_url = RIGHT # a comment\r\n"},
		"before the general": {config: "[default]\nendpoint_url = WRONG\nS3=\n endpoint_url=RIGHT\nsts =\n endpoint_url = WRONG\n"},
		"after the services": {config: "[default]\nservices = own\ns3 =\n endpoint_url = WRONG\n[services own]\ns3 =\n endpoint_url = RIGHT ; ours\n"},
		"in a named profile": {config: "[default]\ns3 =\n endpoint_url = WRONG\n[profile  own]\ns3 =\n endpoint_url = RIGHT\n", profile: "own"},
		"all indented":       {config: "[profile default]\n  region = us-east-1\n  s3 =\n    endpoint_url = RIGHT\n"},
		"beside the keys":    {credentials: "[own]\ns3 =\n  endpoint_url = RIGHT\n", profile: "own"},
	} {
		t.Run(name, func(t *testing.T) {
			right, wrong := startBucket(t, s3test.Config{}), s3test.Start(t, s3test.Config{})
			urls := strings.NewReplacer("RIGHT", right.URL, "WRONG", wrong.URL)
			setFile(t, "AWS_CONFIG_FILE", urls.Replace(c.config))
			setFile(t, "AWS_SHARED_CREDENTIALS_FILE", urls.Replace(c.credentials))
			client := newClient(t, s3.Config{Profile: c.profile, Credentials: giving(validKeys)}, fetch.Config{Dial: dialLoopback})
			wantRead(t, client, "s3://data/key", "old")
		})
	}
}

func TestBrokenServicesDoNotLeadToAmazon(t *testing.T) {
	for _, services := range []string{"", "[services own]\nendpoint_url = http://127.0.0.1:1\n"} {
		setFile(t, "AWS_CONFIG_FILE", "[default]\nservices = own\n"+services)
		_, err := newClient(t, s3.Config{Credentials: giving(validKeys)}, fetch.Config{Dial: dialLoopback}).Stat(t.Context(), "s3://data/key")
		if !errors.Is(err, fs.ErrInvalid) || !strings.Contains(err.Error(), "[services own]") {
			t.Errorf("%q: got %v", services, err)
		}
	}
}
