package s3_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/schemes/s3"
)

func trusting() fetch.Config { return fetch.Config{TLS: testcert.Get().Client()} }

// amazonClient has no endpoint, and finds server under each of Amazon's names.
func amazonClient(t *testing.T, server *s3test.Server, region string) *fetch.Client {
	return newClient(t, s3.Config{Region: region, Credentials: giving(validKeys)}, asAmazon(server))
}

func asAmazon(server *s3test.Server) fetch.Config {
	return fetch.Config{
		TLS: &tls.Config{InsecureSkipVerify: true},
		Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dialLoopback(ctx, network, server.Addr)
		},
	}
}

func TestAddressing(t *testing.T) {
	for _, c := range []struct{ bucket, region, variable, want string }{
		{"data", "eu-west-1", "", "data.s3.eu-west-1.amazonaws.com/key"},
		{"my.data", "eu-west-1", "", "s3.eu-west-1.amazonaws.com/my.data/key"},
		{"Old_Data", "us-east-1", "", "s3.us-east-1.amazonaws.com/Old_Data/key"},
		{"data", "cn-north-1", "", "data.s3.cn-north-1.amazonaws.com.cn/key"},
		{"data", "us-east-2", "AWS_USE_FIPS_ENDPOINT", "data.s3-fips.us-east-2.amazonaws.com/key"},
		{"data", "us-east-2", "AWS_USE_DUALSTACK_ENDPOINT", "data.s3.dualstack.us-east-2.amazonaws.com/key"},
	} {
		t.Run(c.want, func(t *testing.T) {
			if c.variable != "" {
				t.Setenv(c.variable, "true")
			}
			server := startBucket(t, s3test.Config{Bucket: c.bucket, Region: c.region, TLS: true})
			wantRead(t, amazonClient(t, server, c.region), "s3://"+c.bucket+"/key", "old")
			for _, r := range server.Requests("") {
				if got := r.Host + r.URL.Path; got != c.want {
					t.Errorf("asked for %s", got)
				}
			}
		})
	}
}

// onEachMove gives check a client that first asks in the wrong region, with no attempt to spare.
func onEachMove(t *testing.T, check func(*testing.T, *s3test.Server, *fetch.Client)) {
	t.Run("301 with a header", func(t *testing.T) {
		server := startBucket(t, s3test.Config{Region: "eu-west-1", TLS: true})
		config := asAmazon(server)
		config.Attempts = 1
		check(t, server, newClient(t, s3.Config{Credentials: giving(validKeys)}, config))
	})
	t.Run("400 with a body", func(t *testing.T) {
		server := startBucket(t, s3test.Config{Region: "eu-west-1"})
		check(t, server, newClient(t, configFor(server), fetch.Config{Attempts: 1}))
	})
}

func TestARegionIsLearntOnce(t *testing.T) {
	t.Parallel()
	onEachMove(t, func(t *testing.T, server *s3test.Server, client *fetch.Client) {
		wantRead(t, client, "s3://data/key", "old")
		wantRead(t, client, "s3://data/key", "old")
		wantRequests(t, server, "", 3)
	})
}

func TestEachCallFindsTheRegion(t *testing.T) {
	t.Parallel()
	for name, call := range everyCall {
		t.Run(name, func(t *testing.T) {
			onEachMove(t, func(t *testing.T, _ *s3test.Server, client *fetch.Client) { must(t, call(t, client, "s3://data/key")) })
		})
	}
}

func TestConcurrentRequestsFindTheRegion(t *testing.T) {
	t.Parallel()
	onEachMove(t, func(t *testing.T, _ *s3test.Server, client *fetch.Client) {
		var readers sync.WaitGroup
		for range 16 {
			readers.Go(func() { wantRead(t, client, "s3://data/key", "old") })
		}
		readers.Wait()
	})
}

func TestAnUploadFromAPipeFindsTheRegion(t *testing.T) {
	t.Parallel()
	for _, size := range []int{100 << 10, partSize + 1} {
		onEachMove(t, func(t *testing.T, server *s3test.Server, client *fetch.Client) {
			_, err := client.Upload(t.Context(), "s3://data/key", piped(payload[:size]))
			must(t, err)
			wantStored(t, server, "key", payload[:size])
		})
	}
}

// S3 hangs up on a body that it has refused, and the refusal may be lost with the connection.
func TestAnUploadFindsTheRegionThoughItsRefusalIsLost(t *testing.T) {
	t.Parallel()
	server := startBucket(t, s3test.Config{Region: "eu-west-1"})
	server.On(s3test.Put, func(w http.ResponseWriter, r *s3test.Request) {
		if r.Header.Get("Expect") == "" && !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
			hangUp(w, r)
		}
		server.Serve(w, r)
	})
	_, err := newClient(t, configFor(server), fetch.Config{}).Upload(t.Context(), "s3://data/key", bytes.NewReader(payload[:partSize]))
	must(t, err)
	wantStored(t, server, "key", payload[:partSize])
}

func movingTo(region func(r *s3test.Request) string) s3test.Hook {
	return func(w http.ResponseWriter, r *s3test.Request) {
		w.Header().Set("X-Amz-Bucket-Region", region(r))
		s3test.Error{Status: http.StatusMovedPermanently, Code: "PermanentRedirect"}.Send(w, r)
	}
}

func TestAServerThatFlipsRegionsIsLeft(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{})
	server.Intercept(movingTo(func(r *s3test.Request) string { return []string{"eu-west-1", "eu-west-2"}[r.Try%2] }))
	_, err := read(t, client, "s3://data/key")
	wantError(t, err, nil, "PermanentRedirect")
	wantRequests(t, server, "", 4)
}

func TestARegionCannotChooseAHost(t *testing.T) {
	t.Parallel()
	for _, region := range []string{"example.org/", "a.b", "a@b", "a:1", "a#", ""} {
		server := startBucket(t, s3test.Config{TLS: true})
		server.Intercept(movingTo(func(*s3test.Request) string { return region }))
		_, err := read(t, amazonClient(t, server, ""), "s3://data/key")
		wantError(t, err, nil, "PermanentRedirect")
		wantRequests(t, server, "", 1)
	}
}
