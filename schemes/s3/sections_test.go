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

func TestQuotedSectionNames(t *testing.T) {
	for _, c := range []struct{ config, profile string }{
		{"[profile \"p\"]\ns3 =\n endpoint_url = URL\n", "p"},
		{"[profile 'my p']\nendpoint_url = URL\n", "my p"},
		{"[profile \"default\"]\nendpoint_url = URL\n", ""},
		{"[profile p]\nservices = own\n[services \"own\"]\ns3 =\n endpoint_url = URL\n", "p"},
	} {
		t.Run(c.profile, func(t *testing.T) {
			setFile(t, "AWS_CONFIG_FILE", strings.ReplaceAll(c.config, "URL", startBucket(t, s3test.Config{}).URL))
			setFile(t, "AWS_SHARED_CREDENTIALS_FILE", "[p]\nregion = us-east-1\n[my p]\nregion = us-east-1\n")
			wantRead(t, newClient(t, s3.Config{Profile: c.profile, Credentials: giving(validKeys)}, fetch.Config{}), "s3://data/key", "old")
		})
	}
}

func TestSettingsThatCannotBeFollowedDoNotLeadToAmazon(t *testing.T) {
	url := startBucket(t, s3test.Config{}).URL
	endpoint := "s3 =\n endpoint_url = " + url + "\n"
	for name, c := range map[string]struct{ config, variable, want string }{
		"two defaults":           {config: "[default]\n" + endpoint + "[profile default]\nregion = us-east-1\n", want: "[profile default]"},
		"two default endpoints":  {config: "[profile default]\nendpoint_url = " + url + "/other\n[default]\n" + endpoint, want: "[profile default]"},
		"no word before a name":  {config: "[p]\n" + endpoint, variable: "AWS_PROFILE=p", want: "[profile p]"},
		"in capitals":            {config: "[DEFAULT]\n" + endpoint, want: "[DEFAULT]"},
		"a missing profile":      {config: "[default]\n" + endpoint, variable: "AWS_DEFAULT_PROFILE=typo", want: "typo"},
		"unreadable settings":    {variable: "AWS_CONFIG_FILE=" + t.TempDir(), want: "AWS settings"},
		"unreadable credentials": {variable: "AWS_SHARED_CREDENTIALS_FILE=" + t.TempDir(), want: "AWS settings"},
	} {
		t.Run(name, func(t *testing.T) {
			setFile(t, "AWS_CONFIG_FILE", c.config)
			setFile(t, "AWS_SHARED_CREDENTIALS_FILE", "[p]\nregion = us-east-1\n")
			if c.variable != "" {
				setenv(t, c.variable)
			}
			_, err := newClient(t, s3.Config{Credentials: giving(validKeys)}, fetch.Config{}).Stat(t.Context(), "s3://data/key")
			if !errors.Is(err, fs.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
