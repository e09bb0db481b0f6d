package s3_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/s3"
	"github.com/fetch/fetch/uri"
)

// source is a place where the chain looks. Its set puts an access key there, and returns the
// service that hands that out, if there is one.
type source struct {
	named string
	set   func(t *testing.T, accessKey string) *webtest.Server
}

// chain is in the order of precedence.
var chain = []source{
	{"AWS_ACCESS_KEY_ID", setVariables},
	{"AWS_WEB_IDENTITY_TOKEN_FILE", setWebIdentity},
	{`the AWS profile "default"`, setProfile},
	{"the container's role", setContainer},
	{"the instance's role", setInstance},
}

func setVariables(t *testing.T, accessKey string) *webtest.Server {
	setenv(t, "AWS_ACCESS_KEY_ID="+accessKey, "AWS_SECRET_ACCESS_KEY="+s3test.SecretKey, "AWS_SESSION_TOKEN="+s3test.SessionToken)
	return nil
}

func inAnHour() string { return time.Now().Add(time.Hour).UTC().Format(time.RFC3339) }

func setWebIdentity(t *testing.T, accessKey string) *webtest.Server {
	service := webtest.Start(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration>
			</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
			accessKey, s3test.SecretKey, s3test.SessionToken, inAnHour())
	})
	setFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", "a web token")
	setenv(t, "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/reader", "AWS_ENDPOINT_URL_STS="+service.URL)
	return service
}

func profile(name, accessKey string) string {
	return fmt.Sprintf("[%s]\naws_access_key_id = %s\naws_secret_access_key = %s\n", name, accessKey, s3test.SecretKey)
}

func setProfile(t *testing.T, accessKey string) *webtest.Server {
	setFile(t, "AWS_SHARED_CREDENTIALS_FILE", profile("default", accessKey))
	return nil
}

func roleKeys(accessKey string) string {
	return fmt.Sprintf(`{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": %q, "Token": %q, "Expiration": %q}`,
		accessKey, s3test.SecretKey, s3test.SessionToken, inAnHour())
}

func setContainer(t *testing.T, accessKey string) *webtest.Server {
	service := webtest.Start(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, roleKeys(accessKey)) })
	setenv(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+service.URL)
	return service
}

// setInstance gives the instance no role if accessKey is empty.
func setInstance(t *testing.T, accessKey string) *webtest.Server {
	service := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut:
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			fmt.Fprint(w, "token")
		case accessKey == "":
			http.NotFound(w, r)
		case strings.HasSuffix(r.URL.Path, "/reader"):
			fmt.Fprint(w, roleKeys(accessKey))
		default:
			fmt.Fprint(w, "reader")
		}
	})
	setenv(t, "AWS_EC2_METADATA_SERVICE_ENDPOINT="+service.URL, "AWS_EC2_METADATA_DISABLED=false")
	return service
}

func ambientClient(t *testing.T, server *s3test.Server, config fetch.Config) *fetch.Client {
	return newClient(t, s3.Config{Endpoint: server.URL}, config)
}

func TestTheOrderOfCredentials(t *testing.T) {
	for i, first := range chain {
		t.Run(first.named, func(t *testing.T) {
			for _, later := range chain[i+1:] {
				later.set(t, "AKIAOUTRANKED")
			}
			server := startBucket(t, s3test.Config{})
			first.set(t, s3test.AccessKey)
			wantRead(t, ambientClient(t, server, fetch.Config{}), "s3://data/key", "old")

			var log transcript
			first.set(t, "AKIAUNKNOWN")
			_, err := read(t, ambientClient(t, server, fetch.Config{Logger: log.logger()}), "s3://data/key")
			wantError(t, err, schemes.ErrLogin, "InvalidAccessKeyId", "the credentials came from "+first.named)
			wantNoSecret(t, err.Error()+log.String())
			wantRead(t, newClient(t, configFor(server), fetch.Config{}), "s3://data/key", "old")
		})
	}
}

func TestServicesOfCredentialsAreReachedByTheClientsDialer(t *testing.T) {
	for _, s := range chain {
		t.Run(s.named, func(t *testing.T) {
			service := s.set(t, s3test.AccessKey)
			var dialled transcript
			client := ambientClient(t, startBucket(t, s3test.Config{}), fetch.Config{
				Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
					fmt.Fprintln(&dialled, address)
					return dialLoopback(ctx, network, address)
				},
			})
			wantRead(t, client, "s3://data/key", "old")
			if service != nil && !strings.Contains(dialled.String(), service.Listener.Addr().String()+"\n") {
				t.Error("the service was reached behind the policy's back")
			}
		})
	}
}

func TestUntrustedUsesNoAmbientCredentials(t *testing.T) {
	policy := fetch.Untrusted()
	policy.Schemes, policy.PublicOnly = []string{"s3"}, false
	for _, s := range chain {
		t.Run(s.named, func(t *testing.T) {
			service := s.set(t, s3test.AccessKey)
			server := startBucket(t, s3test.Config{})
			for _, call := range everyCall {
				err := call(t, ambientClient(t, server, fetch.Config{Policy: policy}), "s3://data/key")
				wantError(t, err, fs.ErrPermission, "and the machine are not allowed")
			}
			wantUnsigned(t, server)
			if service != nil && len(service.Requests("")) > 0 {
				t.Error("the service of credentials was asked")
			}
			wantRead(t, newClient(t, configFor(server), fetch.Config{Policy: policy}), "s3://data/key", "old")
		})
	}
}

func wantUnsigned(t *testing.T, server *s3test.Server) {
	t.Helper()
	for _, r := range server.Requests("") {
		if r.Header.Get("Authorization")+r.Header.Get("X-Amz-Security-Token") != "" {
			t.Errorf("%s had a login: %v", r.Op, r.Header)
		}
	}
}

func TestAProfileIsChosenByName(t *testing.T) {
	server := startBucket(t, s3test.Config{})
	setFile(t, "AWS_SHARED_CREDENTIALS_FILE", profile("default", "AKIAOUTRANKED")+profile("work", s3test.AccessKey)+profile("stale", "AKIASTALE"))
	setenv(t, "AWS_PROFILE=work")
	wantRead(t, ambientClient(t, server, fetch.Config{}), "s3://data/key", "old")

	setVariables(t, s3test.AccessKey)
	_, err := read(t, newClient(t, s3.Config{Endpoint: server.URL, Profile: "stale"}, fetch.Config{}), "s3://data/key")
	wantError(t, err, schemes.ErrLogin, `the AWS profile "stale"`)
}

func TestAProcessGivesCredentialsThatAreNeverShown(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the process is a line for sh")
	}
	server := startBucket(t, s3test.Config{})
	valid := fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q}`, s3test.AccessKey, s3test.SecretKey)
	const process = "credential_process = cat \"$PRINTED\"\n"
	setFile(t, "AWS_CONFIG_FILE", "[default]\n"+process+"[profile role]\nrole_arn = arn:aws:iam::123456789012:role/reader\nsource_profile = default\n")
	setFile(t, "PRINTED", valid)
	wantRead(t, ambientClient(t, server, fetch.Config{}), "s3://data/key", "old")

	setFile(t, "PRINTED", "Welcome! "+valid)
	for _, name := range []string{"default", "role"} {
		var log transcript
		_, err := read(t, newClient(t, s3.Config{Endpoint: server.URL, Profile: name}, fetch.Config{Logger: log.logger()}), "s3://data/key")
		wantError(t, err, schemes.ErrLogin, "credential_process", name)
		wantNoSecret(t, err.Error()+log.String())
	}
}

func TestAPublicBucketNeverAsksTheInstance(t *testing.T) {
	instance := setInstance(t, s3test.AccessKey)
	server := startBucket(t, s3test.Config{Public: true})
	client := ambientClient(t, server, fetch.Config{})
	for _, name := range []string{"open", "stat", "list"} {
		must(t, everyCall[name](t, client, "s3://data/key"))
	}
	_, err := read(t, client, "s3://data/missing")
	wantError(t, err, fs.ErrNotExist)
	wantUnsigned(t, server)
	if asked := instance.Requests(""); len(asked) > 0 {
		t.Errorf("the instance got %d requests", len(asked))
	}
}

func TestTheInstanceIsAskedOnce(t *testing.T) {
	for accessKey, wantAsked := range map[string]int{s3test.AccessKey: 2, "": 1} {
		instance := setInstance(t, accessKey)
		client := ambientClient(t, startBucket(t, s3test.Config{Region: "eu-west-1"}), fetch.Config{Attempts: 1})
		began, failures := time.Now(), make([]error, 8)
		var readers sync.WaitGroup
		for i := range failures {
			readers.Go(func() { _, failures[i] = read(t, client, "s3://data/key") })
		}
		readers.Wait()
		for _, err := range append(failures, everyCall["upload"](t, client, "s3://data/key")) {
			if accessKey == "" {
				wantError(t, err, fs.ErrPermission, "no credentials were found in AWS_ACCESS_KEY_ID")
			} else {
				must(t, err)
			}
		}
		// That there is no role is remembered only for a second or so.
		mayAskAgain := accessKey == "" && time.Since(began) >= time.Second
		if asked := len(instance.Requests(http.MethodGet)); asked != wantAsked && !mayAskAgain {
			t.Errorf("the instance got %d requests; want %d", asked, wantAsked)
		}
	}
}

func TestTheInstanceCanBeTurnedOff(t *testing.T) {
	instance := setInstance(t, s3test.AccessKey)
	setenv(t, "AWS_EC2_METADATA_DISABLED=true")
	_, err := read(t, ambientClient(t, startBucket(t, s3test.Config{}), fetch.Config{}), "s3://data/key")
	wantError(t, err, fs.ErrPermission, "no credentials were found")
	if asked := instance.Requests(""); len(asked) > 0 {
		t.Errorf("the instance got %d requests", len(asked))
	}
}

func TestPasswordsAreNotForS3(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{Credentials: func(*uri.URL) (fetch.Credential, bool) {
		t.Error("the stored logins were consulted")
		return fetch.Credential{}, false
	}})
	_, err := read(t, client, "s3://data/key", fetch.WithCredential("ann", "hunter2"))
	wantError(t, err, fs.ErrInvalid)
	_, err = read(t, client, "s3://ann:hunter2@data/key")
	wantError(t, err, fs.ErrInvalid)
	wantRequests(t, server, "", 0)
	wantRead(t, client, "s3://data/key", "old")
}

func TestEachAttemptIsSignedAfresh(t *testing.T) {
	t.Parallel()
	server := startBucket(t, s3test.Config{})
	server.On(s3test.Get, failing(server, 1, refusing(500, "InternalError")))
	keys := s3.Credentials{AccessKeyID: "AKIAROTATED", SecretAccessKey: "retired"}
	rotate := func(context.Context) (given s3.Credentials, _ error) {
		given, keys = keys, validKeys
		return given, nil
	}
	wantRead(t, newClient(t, s3.Config{Endpoint: server.URL, Credentials: rotate}, fetch.Config{}), "s3://data/key", "old")
}

func TestUnusableCredentialsAreARefusedLogin(t *testing.T) {
	t.Parallel()
	for name, credentials := range map[string]func(context.Context) (s3.Credentials, error){
		"a missing file":     func(context.Context) (s3.Credentials, error) { return s3.Credentials{}, fs.ErrNotExist },
		"no keys":            giving(s3.Credentials{}),
		"a key with a break": giving(s3.Credentials{AccessKeyID: s3test.AccessKey + "\n", SecretAccessKey: s3test.SecretKey}),
		"a broken token":     giving(s3.Credentials{AccessKeyID: s3test.AccessKey, SecretAccessKey: s3test.SecretKey, SessionToken: s3test.SessionToken + "\n"}),
	} {
		t.Run(name, func(t *testing.T) {
			server := startBucket(t, s3test.Config{})
			_, err := read(t, newClient(t, s3.Config{Endpoint: server.URL, Credentials: credentials}, fetch.Config{}), "s3://data/key")
			wantError(t, err, schemes.ErrLogin, "the scheme's Config cannot be used")
			wantNoSecret(t, err.Error())
			if errors.Is(err, fs.ErrNotExist) {
				t.Errorf("it passes for a missing key: %v", err)
			}
		})
	}
}

func TestARedirectGetsNoSignature(t *testing.T) {
	t.Parallel()
	elsewhere := webtest.Start(t, webtest.Content([]byte("moved"), `"1"`))
	server, client := start(t, fetch.Config{})
	server.Intercept(func(w http.ResponseWriter, r *s3test.Request) {
		http.Redirect(w, r.Request, elsewhere.URL+"/key", http.StatusTemporaryRedirect)
	})
	wantRead(t, client, "s3://data/key", "moved")
	wantError(t, everyCall["upload"](t, client, "s3://data/key"), nil, "name that as its endpoint")
	for _, r := range elsewhere.Requests("") {
		if r.Method == http.MethodPut || r.Header.Get("Authorization")+r.Header.Get("X-Amz-Security-Token") != "" {
			t.Errorf("the other server got %s with %v", r.Method, r.Header)
		}
	}
}
