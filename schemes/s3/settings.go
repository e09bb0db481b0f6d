package s3

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

// service is the store, as the settings describe it.
type service struct {
	// refusesConditions says that the store has answered If-Match or If-None-Match on a write with 501.
	refusesConditions atomic.Bool

	client     *store.Client
	keys       keys
	addressing addressing
	parts      store.Sizing
	// asksForChecksums is off for a store that refuses x-amz-checksum-mode.
	asksForChecksums bool
	// regions holds those of the buckets that are not in region.
	region  string
	regions recent.Map[string, string]
}

// load reads the variables and the files. It uses no network.
func (c Config) load(env *schemes.Env) (*service, error) {
	chain := &chain{config: c, env: env, instance: &instanceService{env: env}}
	loaded, err := chain.load()
	if err == nil {
		err = checkProfileExists(loaded)
	}
	if err != nil {
		return nil, errSettings(err)
	}
	var profile profile
	if !env.NoAmbientSettings {
		profile = readProfile(loaded)
	}
	s := &service{
		client: store.New(withBundle(env, loaded)), keys: chain.keys(loaded), region: c.findRegion(loaded),
		asksForChecksums: loaded.ResponseChecksumValidation != aws.ResponseChecksumValidationWhenRequired,
	}
	if !isRegion(s.region) {
		return nil, fault.Invalid("%.80q is no region, such as eu-west-1", s.region)
	}
	if s.addressing, err = c.findAddressing(env, loaded, profile); err != nil {
		return nil, err
	}
	partSize, err := profile.partSize()
	if err != nil {
		return nil, err
	}
	s.parts = sizing(s.addressing, s.region, partSize)
	return s, chain.instance.configure(loaded, profile)
}

func (c Config) findRegion(loaded aws.Config) string {
	region := loaded.Region
	if _, profile := sourcesOf(loaded); c.PreferProfile {
		region = cmp.Or(c.Region, profile.Region, region)
	}
	if region == "aws-global" { // the AWS CLI's name for the oldest endpoint
		return "us-east-1"
	}
	return region
}

func (c Config) findAddressing(env *schemes.Env, loaded aws.Config, p profile) (addressing, error) {
	variables, shared := sourcesOf(loaded)
	a := addressing{
		style:         cmp.Or(strings.ToLower(p.get("s3.addressing_style")), "auto"),
		isFIPS:        cmp.Or(variables.UseFIPSEndpoint, shared.UseFIPSEndpoint) == aws.FIPSEndpointStateEnabled,
		isDualStack:   cmp.Or(variables.UseDualStackEndpoint, shared.UseDualStackEndpoint) == aws.DualStackEndpointStateEnabled,
		isAccelerated: p.isOn("s3.use_accelerate_endpoint"),
	}
	a.isDualStack = a.isDualStack || p.isOn("s3.use_dualstack_endpoint")
	if !slices.Contains([]string{"auto", "path", "virtual"}, a.style) {
		return a, p.errValue("addressing_style", "auto, path or virtual")
	}
	endpoint, err := c.findEndpoint(endpointVariable(env), loaded, p)
	if endpoint != "" {
		a.endpoint, err = store.ParseEndpoint("the S3 endpoint", endpoint)
	}
	return a, err
}

// configure applies the AWS CLI's settings for the metadata service, which the SDK ignores.
func (s *instanceService) configure(loaded aws.Config, p profile) error {
	seconds, err := p.number("metadata_service_timeout", "AWS_METADATA_SERVICE_TIMEOUT")
	if err != nil {
		return err
	}
	attempts, err := p.number("metadata_service_num_attempts", "AWS_METADATA_SERVICE_NUM_ATTEMPTS")
	variables, shared := sourcesOf(loaded)
	s.timeout, s.attempts = time.Duration(seconds*float64(time.Second)), max(int(attempts), 1)
	s.isNamed = cmp.Or(variables.EC2IMDSEndpoint, shared.EC2IMDSEndpoint) != ""
	return err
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
func (c Config) findEndpoint(variable string, loaded aws.Config, p profile) (string, error) {
	switch {
	case c.Endpoint != "", c.ignoresEndpoints(loaded):
		return c.Endpoint, nil
	case variable != "" && !c.PreferProfile:
		return variable, nil
	}
	endpoint, err := p.endpoint()
	if err != nil {
		return "", err
	}
	return cmp.Or(endpoint, variable), nil
}

// ignoresEndpoints reports that ignore_configured_endpoint_urls is on.
func (c Config) ignoresEndpoints(loaded aws.Config) bool {
	if _, profile := sourcesOf(loaded); c.PreferProfile {
		return aws.ToBool(profile.IgnoreConfiguredEndpoints)
	}
	ignores, _, _ := config.GetIgnoreConfiguredEndpoints(context.Background(), loaded.ConfigSources)
	return ignores
}

func endpointVariable(env *schemes.Env) string {
	if env.NoAmbientSettings || strings.EqualFold(os.Getenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), "true") {
		return ""
	}
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
}

func errSettings(cause error) error {
	return fault.Invalid("the AWS settings cannot be used: %.600s", cause.Error())
}

// checkProfileExists is for AWS_DEFAULT_PROFILE, whose profile the SDK does without.
func checkProfileExists(loaded aws.Config) error {
	variables, profile := sourcesOf(loaded)
	if variables.SharedConfigProfile != "" && profile.Profile == "" {
		return fmt.Errorf("there is no profile %q", variables.SharedConfigProfile)
	}
	return nil
}
