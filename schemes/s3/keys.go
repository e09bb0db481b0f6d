package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

// unsignedPayload leaves the body to Content-MD5, which is signed.
const unsignedPayload = "UNSIGNED-PAYLOAD"

// keys is where a service's credentials come from.
type keys struct {
	// provider is nil if there are none.
	provider aws.CredentialsProvider
	login    store.Login
	// machine is nil unless the provider is the instance's role, which may not exist.
	machine *store.Machine
	signer  *v4.Signer
}

func (c Config) keys(env *schemes.Env, loaded aws.Config) keys {
	k := keys{signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })}
	switch {
	case c.Credentials != nil:
		k.provider, k.login = aws.CredentialsProviderFunc(c.retrieve), store.FromConfig
	case env.NoAmbientCredentials:
	case aws.IsCredentialsProvider(loaded.Credentials, new(ec2rolecreds.Provider)):
		k.provider, k.login = loaded.Credentials, store.Login{Source: "the instance's role", Ambient: true}
		k.machine = store.NewMachine(func(ctx context.Context) error {
			_, err := loaded.Credentials.Retrieve(ctx)
			return err
		})
	default:
		k.provider, k.login = loaded.Credentials, store.Login{Source: sourceOf(loaded), Ambient: true}
	}
	return k
}

func (c Config) retrieve(ctx context.Context) (aws.Credentials, error) {
	given, err := c.Credentials(ctx)
	return aws.Credentials{AccessKeyID: given.AccessKeyID, SecretAccessKey: given.SecretAccessKey, SessionToken: given.SessionToken}, err
}

// sourceOf names the first provider in the chain that gives the credentials.
func sourceOf(loaded aws.Config) string {
	var chain []aws.CredentialSource
	if traced, ok := loaded.Credentials.(aws.CredentialProviderSource); ok {
		chain = traced.ProviderSources()
	}
	switch {
	case slices.Contains(chain, aws.CredentialSourceEnvVars):
		return "AWS_ACCESS_KEY_ID"
	case slices.Contains(chain, aws.CredentialSourceEnvVarsSTSWebIDToken):
		return "AWS_WEB_IDENTITY_TOKEN_FILE"
	case slices.Equal(chain, []aws.CredentialSource{aws.CredentialSourceHTTP}):
		return "the container's role"
	}
	profile := "default"
	for _, source := range loaded.ConfigSources {
		if shared, ok := source.(config.SharedConfig); ok {
			profile = cmp.Or(shared.Profile, profile)
		}
	}
	return fmt.Sprintf("the AWS profile %q", profile)
}

// forRequest returns what a request is to be signed with, and how.
func (k keys) forRequest(req *schemes.Request, region string) (store.Login, func(*http.Request) error) {
	switch {
	case store.CallerLogsIn(req):
		return store.FromHeader, store.Unsigned
	case k.provider == nil:
		return store.Login{}, store.Unsigned
	case k.machine != nil && !k.machine.HasIdentity():
		return store.Login{Searched: "AWS_ACCESS_KEY_ID, the AWS profile, or the container's or instance's role"}, store.Unsigned
	}
	return k.login, func(r *http.Request) error { return k.sign(r, region) }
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
	credentials, err := k.provider.Retrieve(r.Context())
	if _, isOfProcess := errors.AsType[*processcreds.ProviderError](err); isOfProcess {
		err = errors.New("its credential_process failed, or printed no valid credentials") // the error quotes what it printed
	}
	if err == nil {
		err = checkForm(credentials)
	}
	if err != nil {
		return k.login.Unusable(err)
	}
	r.Header.Set("X-Amz-Content-Sha256", unsignedPayload)
	// Proxies rewrite this field, so it is not signed.
	accepted := r.Header["Accept-Encoding"]
	r.Header.Del("Accept-Encoding")
	err = k.signer.SignHTTP(r.Context(), credentials, r, unsignedPayload, "s3", region, time.Now())
	r.Header["Accept-Encoding"] = accepted
	return err
}
