package sftp_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh/agent"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/sftp"
)

func clientWith(t *testing.T, ssh sftp.Config, config fetch.Config) *fetch.Client {
	config.Registry, config.Proxy, config.Attempts, config.CacheDir = fetch.NewRegistry(), "direct", 1, t.TempDir()
	registerErr := config.Registry.Register("sftp", ssh.New)
	client, err := fetch.New(config)
	if err := errors.Join(registerErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func TestNoAmbientCredentials(t *testing.T) {
	server := sftptest.Start(t, testfile.Tree{"a": "a"}.Write(t, t.TempDir()))
	own, key, ran := testfile.Read(t, server.Dir), filepath.Join(server.Dir, "key"), filepath.Join(t.TempDir(), "ran")
	t.Setenv("SSH_AUTH_SOCK", startAgent(t, agent.AddedKey{PrivateKey: server.Key}))
	dir := testfile.Tree{
		"known_hosts": own["known_hosts"], "id_ed25519": own["key"],
		"config": "IdentityFile " + key + "\nMatch exec \"echo >" + ran + "\"\nProxyCommand echo >" + ran + "\n",
	}.Write(t, t.TempDir())
	stat := func(login string, keys ...string) error {
		client := clientWith(t, sftp.Config{Dir: dir, KeyFiles: keys}, fetch.Config{Policy: fetch.Policy{NoAmbientCredentials: true}})
		_, err := client.Stat(t.Context(), "sftp://"+login+"@"+server.Addr+"/~/a")
		return err
	}
	if err := stat("ann"); !errors.Is(err, schemes.ErrLogin) {
		t.Errorf("with no login of its own, got %v", err)
	}
	if err := errors.Join(stat("ann:secret"), stat("ann", key)); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("a command of the config was run")
	}
}

func TestPort22InAURLOverrulesTheConfig(t *testing.T) {
	usual := sftptest.Start(t, testfile.Tree{"d/a": "at 22"}.Write(t, t.TempDir()))
	home := t.TempDir()
	other := sftptest.Start(t, home)
	dir := testfile.Tree{"config": "Host depot\n Port 2200\n User ann\n StrictHostKeyChecking accept-new\n"}.Write(t, t.TempDir())
	var mu sync.Mutex
	var dialled []string
	client := clientWith(t, sftp.Config{Dir: dir, NoAgent: true}, fetch.Config{
		Origins: map[string]fetch.OriginConfig{"sftp://depot": {Credential: fetch.Credential{User: "ann", Password: "secret"}}},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			mu.Lock()
			defer mu.Unlock()
			dialled = append(dialled, address)
			return new(net.Dialer).DialContext(ctx, network, map[string]string{"depot:22": usual.Addr, "depot:2200": other.Addr}[address])
		},
	})
	for result := range client.Sync(t.Context(), "sftp://depot:22/~/d", "sftp://depot/~/d") {
		if result.Err != nil {
			t.Fatal(result.Err)
		}
	}
	testfile.Tree{"d/a": "at 22"}.Check(t, home)
	if !slices.Contains(dialled, "depot:22") {
		t.Errorf("dialled %q", dialled)
	}
}
