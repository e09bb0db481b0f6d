package s3

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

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
