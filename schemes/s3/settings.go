package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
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

// The rest of this file finds the endpoints that the AWS files nest under "s3 =". In a profile the
// SDK ignores those, and its parser is not exported.

// section holds the settings under one heading. A nested one has a key such as "s3.endpoint_url".
type section map[string]string

// nestedEndpoint also reads "s3api", the name of the AWS CLI's other command for S3.
func (s section) nestedEndpoint() string {
	return cmp.Or(s["s3.endpoint_url"], s["s3api.endpoint_url"])
}

// endpointSetting returns whatever in the section chooses an endpoint for S3, or "".
func (s section) endpointSetting() string {
	return cmp.Or(s["services"], s.nestedEndpoint(), s["endpoint_url"])
}

// profileEndpoint returns the endpoint for S3 in the profile or its services, or "". It fails
// where those seem meant to name one and do not, since the data would then go to Amazon.
func profileEndpoint(loaded aws.Config) (string, error) {
	variables, shared := sourcesOf(loaded)
	name := cmp.Or(shared.Profile, "default")
	configFile := cmp.Or(variables.SharedConfigFile, config.DefaultSharedConfigFilename())
	credentialsFile := cmp.Or(variables.SharedCredentialsFile, config.DefaultSharedCredentialsFilename())
	sections, configErr := readSections(configFile)
	keySections, credentialsErr := readSections(credentialsFile)
	if err := cmp.Or(configErr, credentialsErr); err != nil {
		return "", errSettings(err)
	}
	profile, err := findProfile(sections, name, configFile)
	if err != nil {
		return "", err
	}
	withKeys := keySections[name]
	servicesName := cmp.Or(withKeys["services"], profile["services"])
	services, hasServices := sections["services "+servicesName]
	endpoint := cmp.Or(
		services.nestedEndpoint(), withKeys.nestedEndpoint(), profile.nestedEndpoint(),
		aws.ToString(loaded.BaseEndpoint), profile["endpoint_url"],
	)
	switch {
	case servicesName != "" && !hasServices:
		return "", fault.Invalid("the AWS profile %q names the section [services %s], which %s lacks", name, servicesName, configFile)
	case endpoint != "":
		return endpoint, nil
	case services["endpoint_url"] != "":
		return "", fault.Invalid(`in [services %s] of %s, endpoint_url must be indented under "s3 ="`, servicesName, configFile)
	case sections[name].endpointSetting() != "":
		return "", errHeading(configFile, name, "profile "+name)
	case sections["DEFAULT"].endpointSetting() != "":
		return "", errHeading(configFile, "DEFAULT", "profile "+name)
	case keySections["profile "+name].endpointSetting() != "":
		return "", errHeading(credentialsFile, "profile "+name, name)
	}
	return "", nil
}

// findProfile takes either heading of the default profile. If a file has both, the
// SDK uses [profile default] and the AWS CLI the last, so an endpoint in [default] is in doubt.
func findProfile(sections map[string]section, name, file string) (section, error) {
	profile, bare := sections["profile "+name], sections[name]
	switch {
	case name != "default":
	case profile == nil:
		return bare, nil
	case bare.endpointSetting() != "" && bare.endpointSetting() != profile.endpointSetting():
		return nil, fault.Invalid("[default] and [profile default] in %s differ in their endpoints; merge the two sections", file)
	}
	return profile, nil
}

func errHeading(file, written, right string) error {
	return fault.Invalid("the endpoint under [%s] in %s belongs to no profile; put it under [%s]", written, file, right)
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

// readSections returns none for a file that does not exist. It takes that for granted if
// not even its folder can be seen, as when a container runs with another user's HOME.
func readSections(path string) (map[string]section, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		return parseSections(string(content)), nil
	}
	folder, _ := os.Stat(filepath.Dir(path))
	if isAbsent := errors.Is(err, fs.ErrNotExist) || folder == nil || !folder.IsDir(); isAbsent {
		return nil, nil
	}
	return nil, err
}

// unquoter serves headings such as [profile "my name"], which the AWS CLI reads as a shell would.
var unquoter = strings.NewReplacer(`"`, "", "'", "")

func parseSections(content string) map[string]section {
	sections, current := map[string]section{}, section{}
	var parent string
	var parentIndent int
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		text := withoutComment(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		key, value, isSetting := cutSetting(text)
		switch {
		case strings.HasPrefix(text, "["):
			heading, _, _ := strings.Cut(text[1:], "]")
			heading = strings.Join(strings.Fields(unquoter.Replace(heading)), " ")
			if sections[heading] == nil {
				sections[heading] = section{}
			}
			current, parent = sections[heading], ""
		case !isSetting:
		case parent != "" && indent > parentIndent:
			current[parent+"."+key] = value
		case value == "":
			parent, parentIndent = key, indent
		default:
			current[key], parent = value, ""
		}
	}
	return sections
}

// withoutComment also trims the line. A comment starts it, or follows white space.
func withoutComment(line string) string {
	for i, c := range line {
		startsWord := i == 0 || line[i-1] == ' ' || line[i-1] == '\t'
		if startsComment := startsWord && (c == '#' || c == ';'); startsComment {
			return strings.TrimSpace(line[:i])
		}
	}
	return strings.TrimSpace(line)
}

func cutSetting(text string) (key, value string, found bool) {
	at := strings.IndexAny(text, "=:")
	if at < 0 {
		return "", "", false
	}
	return strings.ToLower(strings.TrimSpace(text[:at])), strings.Trim(text[at+1:], " \t\"'"), true
}
