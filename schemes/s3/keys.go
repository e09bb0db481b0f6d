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
	// Credentials lacks its Sign, which depends on the region.
	store.Credentials
	// provider is nil if there are none.
	provider aws.CredentialsProvider
	signer   *v4.Signer
}

func (c Config) keys(env *schemes.Env, loaded aws.Config) keys {
	const searched = "AWS_ACCESS_KEY_ID, the AWS profile, or the container's or instance's role"
	k := keys{signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })}
	switch {
	case c.Credentials != nil:
		k.provider, k.Login = aws.CredentialsProviderFunc(c.retrieve), store.FromConfig
	case env.NoAmbientCredentials:
	case aws.IsCredentialsProvider(loaded.Credentials, new(ec2rolecreds.Provider)):
		k.provider, k.Login = loaded.Credentials, store.Login{Source: "the instance's role", Searched: searched, Ambient: true}
		k.Machine = store.NewMachine(func(ctx context.Context) error {
			_, err := loaded.Credentials.Retrieve(ctx)
			return err
		})
	default:
		k.provider, k.Login = loaded.Credentials, store.Login{Source: sourceOf(loaded), Ambient: true}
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
	_, profile := sourcesOf(loaded)
	return fmt.Sprintf("the AWS profile %q", cmp.Or(profile.Profile, "default"))
}

// in returns the credentials for a request to that region.
func (k keys) in(region string) store.Credentials {
	credentials := k.Credentials
	if k.provider != nil {
		credentials.Sign = func(r *http.Request) error { return k.sign(r, region) }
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
	credentials, err := k.provider.Retrieve(r.Context())
	if _, isOfProcess := errors.AsType[*processcreds.ProviderError](err); isOfProcess {
		err = errors.New("its credential_process failed, or printed no valid credentials") // the error quotes what it printed
	}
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
