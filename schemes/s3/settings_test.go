package s3_test

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes/s3"
)

// setenv takes NAME=VALUE.
func setenv(t *testing.T, variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// setFile has a variable name a file with that text.
func setFile(t *testing.T, variable, text string) {
	t.Setenv(variable, filepath.Join(testfile.Tree{"file": text}.Write(t, t.TempDir()), "file"))
}

func TestTheOrderOfEndpoints(t *testing.T) {
	places := []string{"Config", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "the profile's services", "the profile"}
	for first, name := range places {
		t.Run(name, func(t *testing.T) {
			right, wrong := startBucket(t, s3test.Config{}), s3test.Start(t, s3test.Config{})
			at := make([]string, len(places))
			for later := first; later < len(at); later++ {
				at[later] = wrong.URL
			}
			at[first] = right.URL
			setenv(t, "AWS_ENDPOINT_URL_S3="+at[1], "AWS_ENDPOINT_URL="+at[2])
			profile := "[default]\nendpoint_url = " + at[4] + "\n"
			if at[3] != "" {
				profile += "services = own\n[services own]\ns3 =\n  endpoint_url = " + at[3] + "\n"
			}
			setFile(t, "AWS_CONFIG_FILE", profile)
			wantRead(t, newClient(t, s3.Config{Endpoint: at[0], Credentials: giving(validKeys)}, fetch.Config{}), "s3://data/key", "old")
		})
	}
}

func TestConfiguredEndpointsCanBeIgnored(t *testing.T) {
	server := startBucket(t, s3test.Config{TLS: true})
	setenv(t, "AWS_ENDPOINT_URL=https://store.example", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true")
	wantRead(t, amazonClient(t, server, ""), "s3://data/key", "old")
	if host := server.Requests("")[0].Host; host != "data.s3.us-east-1.amazonaws.com" {
		t.Errorf("asked %s", host)
	}
}

func TestTheOrderOfRegions(t *testing.T) {
	for first, region := range []string{"of-config", "of-region", "of-default-region", "of-profile"} {
		t.Run(region, func(t *testing.T) {
			in := []string{"of-config", "of-region", "of-default-region", "of-profile"}
			clear(in[:first])
			setenv(t, "AWS_REGION="+in[1], "AWS_DEFAULT_REGION="+in[2])
			setFile(t, "AWS_CONFIG_FILE", "[default]\nregion = "+in[3])
			server := startBucket(t, s3test.Config{Region: region, TLS: true})
			wantRead(t, amazonClient(t, server, in[0]), "s3://data/key", "old")
			wantRequests(t, server, "", 1)
		})
	}
}

func TestTheCABundleIsTrusted(t *testing.T) {
	server := startBucket(t, s3test.Config{TLS: true})
	_, err := read(t, newClient(t, configFor(server), fetch.Config{}), "s3://data/key")
	wantError(t, err, fetch.ErrTLS)
	setFile(t, "AWS_CA_BUNDLE", string(testcert.Get().CertPEM))
	wantRead(t, newClient(t, configFor(server), fetch.Config{}), "s3://data/key", "old")
}

func TestBadSettingsAreRefused(t *testing.T) {
	for variable, says := range map[string]string{
		"AWS_PROFILE=missing":                        "missing",
		"AWS_CA_BUNDLE=missing.pem":                  "missing.pem",
		"AWS_REGION=example.org/":                    "no region",
		"AWS_ENDPOINT_URL=localhost:9000":            "endpoint",
		"AWS_ENDPOINT_URL=http://ann:hunter2@store/": "endpoint",
	} {
		t.Run(variable, func(t *testing.T) {
			setenv(t, variable)
			_, err := read(t, newClient(t, s3.Config{}, fetch.Config{}), "s3://data/key")
			wantError(t, err, fs.ErrInvalid, says)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %v", err)
			}
		})
	}
}
