package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

// unsignedPayload leaves the body to Content-MD5, which is signed.
const unsignedPayload = "UNSIGNED-PAYLOAD"

// keys is where a service's credentials come from.
type keys struct {
	// Credentials lacks its Sign, which depends on the region.
	store.Credentials
	// get is nil if there are none.
	get    func(context.Context) (aws.Credentials, error)
	signer *v4.Signer
}

// chain is the SDK's search for credentials.
type chain struct {
	config   Config
	env      *schemes.Env
	instance *instanceService
}

// load reads the AWS settings, and makes each credential provider use the client's network settings. By
// default the container's provider would ignore the HTTP client, and the instance's would replace its dialer.
func (c *chain) load() (loaded aws.Config, err error) {
	if c.env.NoAmbientSettings {
		return aws.Config{Region: cmp.Or(c.config.Region, "us-east-1")}, nil
	}
	client := awshttp.NewBuildableClient().WithTimeout(c.env.StallTimeout).WithTransportOptions(func(t *http.Transport) { store.ConfigureTransport(c.env, t) })
	options := []func(*config.LoadOptions) error{
		config.WithLogger(logging.Nop{}), config.WithRegion(c.config.Region),
		config.WithDefaultRegion("us-east-1"), config.WithSharedConfigProfile(c.config.Profile),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // "auto" would ask the machine where it is
		config.WithHTTPClient(client),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = client.Freeze() }),
		config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) { o.Client = c.instance }),
	}
	if c.config.Credentials != nil || c.env.NoAmbientCredentials {
		options = append(options, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	loaded, err = config.LoadDefaultConfig(context.Background(), append(options, c.config.roleOptions(&loaded)...)...)
	if fault.Has[config.AssumeRoleTokenProviderNotSetError](err) {
		err = errors.New("the profile has mfa_serial, and no code can be asked for; get its keys with `aws configure export-credentials`")
	}
	return loaded, err
}

// keys returns the credentials that the loaded settings lead to.
func (c *chain) keys(loaded aws.Config) keys {
	const searched = "AWS_ACCESS_KEY_ID, the AWS profile, or the container's or instance's role"
	variables, _ := sourcesOf(loaded)
	k := keys{signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })}
	switch {
	case c.config.Credentials != nil:
		k.get, k.Login = c.config.retrieve, store.FromConfig
		return k
	case c.env.NoAmbientCredentials:
		return k
	case sourceOf(loaded) == instanceRole && variables.EC2IMDSClientEnableState == imds.ClientDisabled:
		k.Login.Searched = searched
		return k
	}
	cache := store.NewExpiring(c.source(loaded))
	k.get, k.Login = cache.Get, store.Login{Source: sourceOf(loaded), Ambient: true}
	k.Forget = func(token string) {
		cache.Forget(func(held aws.Credentials) bool { return held.SessionToken == token })
	}
	if k.Login.Source == instanceRole {
		k.Machine, k.Login.Searched = store.NewMachine(cache), searched
	}
	return k
}

// source returns a function that asks the chain for credentials. Each call but the first loads the settings again. That
// gets round the SDK's own caches, which keep a key until it has expired, and finds one that a tool has written to the files.
func (c *chain) source(first aws.Config) func(context.Context) (aws.Credentials, time.Time, error) {
	loaded, isUsed := first, false
	return func(ctx context.Context) (found aws.Credentials, expiry time.Time, err error) {
		if isUsed {
			loaded, err = c.load()
		}
		isUsed = true
		switch {
		case err != nil:
			return found, expiry, err
		case sourceOf(loaded) != sourceOf(first): // a run must not go on under another's name
			return found, expiry, errors.New("they are no longer there")
		}
		found, err = c.retrieve(ctx, loaded)
		if found.CanExpire {
			expiry = found.Expires
		}
		return found, expiry, err
	}
}

// retrieve marks a failure that may pass as [fault.ErrNetwork].
func (c *chain) retrieve(ctx context.Context, loaded aws.Config) (aws.Credentials, error) {
	c.instance.reset(loaded)
	found, err := withoutStdin(loaded, loaded.Credentials).Retrieve(ctx)
	switch {
	case err == nil:
		return found, nil
	case fault.Has[*processcreds.ProviderError](err): // which quotes what the process printed
		err = errors.New("its credential_process failed, or printed no valid credentials")
	case sourceOf(loaded) == instanceRole:
		err = c.instance.classify(err)
	case c.instance.outage != nil, isOutage(err):
		c.instance.outages++
		err = fault.Mark(fault.ErrNetwork, err)
	}
	return found, hideWebToken(loaded, err)
}

// isOutage reports that a service of credentials is busy or down. STS says some of that with a 400.
func isOutage(err error) bool {
	var reply interface{ HTTPStatusCode() int }
	stated, hasCode := errors.AsType[smithy.APIError](err)
	isPassing := hasCode && (strings.HasPrefix(stated.ErrorCode(), "Throttling") || stated.ErrorCode() == "IDPCommunicationError")
	return isPassing || errors.As(err, &reply) && store.IsOutage(reply.HTTPStatusCode())
}

func (c Config) retrieve(ctx context.Context) (aws.Credentials, error) {
	given, err := c.Credentials(ctx)
	return aws.Credentials{AccessKeyID: given.AccessKeyID, SecretAccessKey: given.SecretAccessKey, SessionToken: given.SessionToken}, err
}

const instanceRole = "the instance's role"

// sourceOf names the first provider in the chain that gives the credentials.
func sourceOf(loaded aws.Config) string {
	var sources []aws.CredentialSource
	if traced, ok := loaded.Credentials.(aws.CredentialProviderSource); ok {
		sources = traced.ProviderSources()
	}
	switch {
	case aws.IsCredentialsProvider(loaded.Credentials, new(ec2rolecreds.Provider)):
		return instanceRole
	case slices.Contains(sources, aws.CredentialSourceEnvVars):
		return "AWS_ACCESS_KEY_ID"
	case slices.Contains(sources, aws.CredentialSourceEnvVarsSTSWebIDToken):
		return "AWS_WEB_IDENTITY_TOKEN_FILE"
	case slices.Equal(sources, []aws.CredentialSource{aws.CredentialSourceHTTP}):
		return "the container's role"
	}
	_, profile := sourcesOf(loaded)
	return fmt.Sprintf("the AWS profile %q", cmp.Or(profile.Profile, "default"))
}

// in returns the credentials for a request to the region that each attempt finds there.
func (k keys) in(region *string) store.Credentials {
	credentials := k.Credentials
	if k.get != nil {
		credentials.Sign = func(r *http.Request) error { return k.sign(r, *region) }
	}
	return credentials
}

func checkForm(credentials aws.Credentials) error {
	switch {
	case !credentials.HasKeys():
		return errors.New("the access key's id or its secret is empty")
	case !httpguts.ValidHeaderFieldValue(credentials.AccessKeyID + credentials.SessionToken):
		return errors.New("the access key's id or the session token has a line break or a control character")
	}
	return nil
}

func (k keys) sign(r *http.Request, region string) error {
	credentials, err := k.get(r.Context())
	if err == nil {
		err = checkForm(credentials)
	}
	if err != nil {
		return k.Login.Unusable(err)
	}
	r.Header.Set("X-Amz-Content-Sha256", unsignedPayload)
	// Proxies rewrite this field, so it is not signed.
	accepted := r.Header["Accept-Encoding"]
	r.Header.Del("Accept-Encoding")
	err = k.signer.SignHTTP(r.Context(), credentials, r, unsignedPayload, "s3", region, time.Now())
	r.Header["Accept-Encoding"] = accepted
	return err
}
