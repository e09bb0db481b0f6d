package s3

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// service is the store, as the settings describe it.
type service struct {
	// refusesConditions says that the store has answered If-Match or If-None-Match on a write with 501.
	refusesConditions atomic.Bool

	client *store.Client
	keys   keys
	// endpoint is nil for Amazon's own, whose names start with label.
	endpoint *uri.URL
	label    string
	// regions holds those of the buckets that are not in region.
	region  string
	regions recent.Map[string, string]
}

// load reads the variables and the files. It uses no network.
func (c Config) load(env *schemes.Env) (*service, error) {
	options := []func(*config.LoadOptions) error{
		config.WithLogger(logging.Nop{}), config.WithRegion(c.Region),
		config.WithDefaultRegion("us-east-1"), config.WithSharedConfigProfile(c.Profile),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // "auto" would ask the machine where it is
	}
	if c.Credentials != nil || env.NoAmbientCredentials {
		options = append(options, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	loaded, err := loadChain(env, options)
	if err == nil {
		err = checkProfileExists(loaded)
	}
	if err != nil {
		return nil, errSettings(err)
	}
	s := &service{client: store.New(withBundle(env, loaded)), keys: c.keys(env, loaded), region: loaded.Region, label: amazonLabel(loaded)}
	if !isRegion(s.region) {
		return nil, fault.Invalid("%.80q is no region, such as eu-west-1", s.region)
	}
	endpoint, err := c.findEndpoint(loaded)
	if endpoint != "" {
		s.endpoint, err = store.ParseEndpoint("the S3 endpoint", endpoint)
	}
	return s, err
}

// withBundle has the store's own connections trust AWS_CA_BUNDLE, unless the client names its roots.
func withBundle(env *schemes.Env, loaded aws.Config) *schemes.Env {
	built, ok := loaded.HTTPClient.(*awshttp.BuildableClient)
	if !ok || env.TLS.RootCAs != nil {
		return env
	}
	trusting := *env
	trusting.TLS = env.TLS.Clone()
	trusting.TLS.RootCAs = built.GetTransport().TLSClientConfig.RootCAs
	return &trusting
}

// sourcesOf returns what the variables say, and what the profile does. The variables come first.
func sourcesOf(loaded aws.Config) (variables config.EnvConfig, profile config.SharedConfig) {
	for _, source := range loaded.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			variables = source
		case config.SharedConfig:
			profile = source
		}
	}
	return variables, profile
}

// findEndpoint returns "" for Amazon's.
func (c Config) findEndpoint(loaded aws.Config) (string, error) {
	ignoresAmbient, _, _ := config.GetIgnoreConfiguredEndpoints(context.Background(), loaded.ConfigSources)
	switch {
	case c.Endpoint != "", ignoresAmbient:
		return c.Endpoint, nil
	case endpointVariable() != "":
		return endpointVariable(), nil
	}
	return profileEndpoint(loaded)
}

func endpointVariable() string {
	if strings.EqualFold(os.Getenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), "true") {
		return ""
	}
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
}

func amazonLabel(loaded aws.Config) string {
	variables, profile := sourcesOf(loaded)
	label := "s3"
	if cmp.Or(variables.UseFIPSEndpoint, profile.UseFIPSEndpoint) == aws.FIPSEndpointStateEnabled {
		label += "-fips"
	}
	if cmp.Or(variables.UseDualStackEndpoint, profile.UseDualStackEndpoint) == aws.DualStackEndpointStateEnabled {
		label += ".dualstack"
	}
	return label
}

// isRegion reports whether name is a valid region. That keeps a server from redirecting requests to another domain.
func isRegion(name string) bool {
	return name != "" && consistsOf(strings.ToLower(name), labelBytes+"_")
}

const labelBytes = "abcdefghijklmnopqrstuvwxyz0123456789-"

func consistsOf(text, bytes string) bool { return strings.Trim(text, bytes) == "" }

// These are the SDK's own. The second lets a container, which gets no token, go on without one.
const instanceDialTimeout, instanceReplyTimeout = 250 * time.Millisecond, 500 * time.Millisecond

// loadChain loads the AWS settings, and makes each credential provider use the client's network settings. By
// default the container's provider would ignore the HTTP client, and the instance's would replace its dialer.
func loadChain(env *schemes.Env, options []func(*config.LoadOptions) error) (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithTimeout(env.StallTimeout).WithTransportOptions(func(t *http.Transport) { store.ConfigureTransport(env, t) })
	var instance struct{ *imds.Client } // its address is among the settings, so it is made after them
	options = append(options,
		config.WithHTTPClient(client),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = client.Freeze() }),
		config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) { o.Client = &instance }),
	)
	loaded, err := config.LoadDefaultConfig(context.Background(), options...)
	if err != nil {
		return loaded, err
	}
	instance.Client = imds.NewFromConfig(loaded, func(o *imds.Options) { o.HTTPClient = client.WithTransportOptions(useShortTimeouts).Freeze() })
	return loaded, nil
}

// useShortTimeouts gives up soon on the instance's metadata service, which is either near or absent.
func useShortTimeouts(t *http.Transport) {
	dial := t.DialContext
	t.ResponseHeaderTimeout = instanceReplyTimeout
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, instanceDialTimeout)
		defer cancel()
		return dial(ctx, network, address)
	}
}
