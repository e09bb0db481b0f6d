package integration

import (
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/daemon"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/schemetest"
	"github.com/fetch/fetch/schemes/sftp"
)

type starter = func(daemon.Site) (*daemon.Server, error)

func TestConformance(t *testing.T) {
	daemon.SkipByDefault(t)
	secure := daemon.Site{TLS: true}
	for name, server := range map[string]struct {
		start starter
		site  daemon.Site
		suite schemetest.Suite
	}{
		"nginx":                    {start: daemon.Nginx},
		"nginx with HTTP2":         {start: daemon.Nginx, site: secure},
		"apache":                   {start: daemon.Apache, suite: schemetest.Suite{NoUpload: true}},
		"apache with WebDAV":       {start: daemon.ApacheDAV},
		"apache with only WebDAV":  {start: daemon.ApacheDAV, site: daemon.Site{Extra: "Options -Indexes"}},
		"nginx with JSON":          {start: daemon.Nginx, site: daemon.Site{Extra: "autoindex_format json;"}},
		"nginx with XML":           {start: daemon.Nginx, site: daemon.Site{Extra: "autoindex_format xml;"}},
		"python":                   {start: daemon.PythonHTTP, suite: schemetest.Suite{NoUpload: true, NoRanges: true}},
		"vsftpd":                   {start: daemon.Vsftpd},
		"vsftpd with TLS":          {start: daemon.Vsftpd, site: secure},
		"vsftpd with implicit TLS": {start: daemon.Vsftpd, site: daemon.Site{TLS: true, Extra: "implicit_ssl=YES"}},
		"vsftpd behind NAT":        {start: daemon.Vsftpd, site: daemon.Site{Extra: "cmds_denied=EPSV,FEAT\npasv_address=127.0.0.2"}},
		"pure-ftpd":                {start: daemon.PureFTPd},
		"pure-ftpd with TLS":       {start: daemon.PureFTPd, site: secure},
		"proftpd":                  {start: daemon.ProFTPD},
		"proftpd with TLS":         {start: daemon.ProFTPD, site: secure},
		"pyftpdlib":                {start: daemon.Pyftpdlib},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server.suite.Config = fetch.Config{TLS: testcert.Get().Client()}
			server.suite.Serve = func(t *testing.T, dir string) string {
				server.site.Root = dir
				return daemon.ForTest(t, server.start, server.site).URL
			}
			server.suite.Run(t)
		})
	}
}

func TestConformanceOfOpenSSH(t *testing.T) {
	daemon.SkipByDefault(t)
	t.Parallel()
	var server *daemon.Server
	schemetest.Suite{
		Scheme: "sftp",
		Factory: func(env *schemes.Env) (schemes.Handler, error) {
			return sftp.Config{Dir: server.Dir, NoAgent: true}.New(env)
		},
		Serve: func(t *testing.T, dir string) string {
			server = daemon.ForTest(t, daemon.SSHD, daemon.Site{Root: dir})
			return server.URL
		},
	}.Run(t)
}

func TestConformanceThroughProxies(t *testing.T) {
	daemon.SkipByDefault(t)
	for proxyName, startProxy := range map[string]starter{"tinyproxy": daemon.Tinyproxy, "microsocks": daemon.Microsocks} {
		for name, start := range map[string]starter{"https": daemon.Nginx, "ftpes": daemon.Vsftpd} {
			t.Run(proxyName+" to "+name, func(t *testing.T) {
				t.Parallel()
				proxy := daemon.ForTest(t, startProxy, daemon.Site{})
				schemetest.Suite{
					Config: fetch.Config{TLS: testcert.Get().Client(), Proxy: proxy.URL, Dial: dialOnly(t, proxy)},
					Serve: func(t *testing.T, dir string) string {
						return daemon.ForTest(t, start, daemon.Site{Root: dir, TLS: true}).URL
					},
				}.Run(t)
			})
		}
	}
}

// dialOnly fails the test on any connection that goes around the proxy.
func dialOnly(t *testing.T, proxy *daemon.Server) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != fmt.Sprintf("127.0.0.1:%d", proxy.Port) {
			t.Errorf("dialled %s directly", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}
