package sftp_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/memnet"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// exchanges each take dozens of requests of one kind.
var exchanges = map[byte]func(t *testing.T, client *fetch.Client, url string) error{
	sftptest.Read: func(t *testing.T, client *fetch.Client, url string) error {
		_, err := readAll(t, client, url+"a")
		return err
	},
	sftptest.Write: func(t *testing.T, client *fetch.Client, url string) error {
		_, err := client.Upload(t.Context(), url+"b", bytes.NewReader(make([]byte, 40<<15)))
		return err
	},
}

func TestSlowIsNotStalled(t *testing.T) {
	for kind, exchange := range exchanges {
		t.Run(strconv.Itoa(int(kind)), func(t *testing.T) {
			t.Parallel()
			memnet.Test(t, func(t *testing.T, network *memnet.Network) {
				home := testfile.Tree{"a": strings.Repeat("a", 4000)}.Write(t, t.TempDir())
				client, url := connectWith(t, sftptest.Gateway{Network: network, MaxRead: 100, Request: func(asked byte) int {
					if asked == kind {
						time.Sleep(40 * time.Millisecond)
					}
					return sftptest.Pass
				}}, home, fetch.Config{Dial: network.Dial, Attempts: 1, StallTimeout: time.Second})
				if err := exchange(t, client, url); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestSlowUplinkIsNotStalled(t *testing.T) {
	t.Parallel()
	memnet.Test(t, func(t *testing.T, network *memnet.Network) {
		const bytesPerSecond = 14 << 10
		client, url := connectWith(t, sftptest.Gateway{Network: network, Inspect: func(p sftptest.Packet) int {
			if p.Kind == sftptest.Write {
				time.Sleep(time.Duration(p.Length) * time.Second / bytesPerSecond)
			}
			return sftptest.Pass
		}}, t.TempDir(), fetch.Config{Dial: network.Dial, Attempts: 1, StallTimeout: 2 * time.Second})
		if _, err := client.Upload(t.Context(), url+"a", bytes.NewReader(make([]byte, 32<<10))); err != nil {
			t.Error(err)
		}
	})
}

func TestSignsOfLifeWithoutProgressAreAStall(t *testing.T) {
	stuck := func(t *testing.T) sftptest.Gateway {
		return sftptest.Gateway{KeepAlive: 5 * time.Millisecond, Request: func(kind byte) int {
			if kind == sftptest.Read || kind == sftptest.Write {
				select {
				case <-t.Context().Done():
				case <-time.After(20 * time.Second):
				}
			}
			return sftptest.Pass
		}}
	}
	empty := func(*testing.T) sftptest.Gateway {
		return sftptest.Gateway{Request: answering(sftptest.Empty, sftptest.Read)}
	}
	for name, c := range map[string]struct {
		gateway func(*testing.T) sftptest.Gateway
		kind    byte
	}{"a read": {stuck, sftptest.Read}, "a write": {stuck, sftptest.Write}, "empty replies": {empty, sftptest.Read}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := fetch.Config{Attempts: 1, StallTimeout: 500 * time.Millisecond}
			client, url := connectWith(t, c.gateway(t), testfile.Tree{"a": "a"}.Write(t, t.TempDir()), config)
			defer time.AfterFunc(20*time.Second, func() { client.Close() }).Stop()
			if err := exchanges[c.kind](t, client, url); !strings.Contains(fmt.Sprint(err), "stalled") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestManyUploadsOnASlowUplinkFinishInTurn(t *testing.T) {
	t.Parallel()
	memnet.Test(t, func(t *testing.T, network *memnet.Network) {
		const count, size, bytesPerSecond = 80, 20 << 10, 16 << 10
		files, link := testfile.Tree{}, make(chan struct{}, 1)
		for i := range count {
			files[strconv.Itoa(i)] = string(testfile.Random(byte(i), size))
		}
		home := t.TempDir()
		client, url := connectWith(t, sftptest.Gateway{Network: network, Inspect: func(p sftptest.Packet) int {
			if p.Kind == sftptest.Write { // all connections share one link
				link <- struct{}{}
				time.Sleep(time.Duration(p.Length) * time.Second / bytesPerSecond)
				<-link
			}
			return sftptest.Pass
		}}, home, fetch.Config{Dial: network.Dial, Attempts: 1})
		const halfTime = count * size / bytesPerSecond * time.Second / 2
		began, early := time.Now(), 0
		for result := range client.Sync(t.Context(), files.Write(t, t.TempDir()), url) {
			if result.Err != nil {
				t.Error(result.Err)
			} else if time.Since(began) < halfTime {
				early++
			}
		}
		if early < count/3 {
			t.Errorf("only %d of %d files were done at half time, so an interruption would waste the rest", early, count)
		}
		files.Check(t, home)
	})
}
