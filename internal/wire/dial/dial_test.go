package dial

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/fetch/fetch/uri"
)

func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 100.128.0.1 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808",
		false: "127.0.0.1 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.18.0.1 192.0.2.1 224.0.0.1 255.255.255.255 " +
			":: ::1 fe80::1%eth0 fc00::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: 2001::1 2001:db8::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %t", address, want)
			}
		}
	}
}

func TestProxyChoice(t *testing.T) {
	for name, value := range map[string]string{
		"http_proxy": "web:3128", "https_proxy": "", "ftp_proxy": "socks5://files", "all_proxy": "https://any", "no_proxy": ".inside.example, 127.0.0.2",
	} {
		t.Setenv(name, "")
		t.Setenv(strings.ToUpper(name), value)
	}
	for _, c := range []struct{ setting, url, want string }{
		{"", "http://a.example/", "http://web:3128/"},
		{"", "ftps://a.example/", "socks5://files:1080"},
		{"", "https://a.example/", "https://any:443/"},
		{"", "ftp://a.inside.example/", ""},
		{"", "http://127.0.0.1/", "http://web:3128/"},
		{"", "http://127.0.0.2/", ""},
		{"given:1", "ftp://a.example/", "http://given:1/"},
		{"given:1", "ftp://a.inside.example/", ""},
		{Direct, "http://a.example/", ""},
	} {
		proxies, err := NewProxies(c.setting)
		if err != nil {
			t.Fatal(err)
		}
		u, _ := uri.Parse(c.url)
		var got string
		if proxy, _ := proxies.For(u); proxy != nil {
			got = proxy.String()
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestABadProxyVariableFailsOnlyWhatItWouldCarry(t *testing.T) {
	t.Setenv("no_proxy", "exempt.test")
	t.Setenv("https_proxy", "socks4://proxy")
	t.Setenv("http_proxy", "socks://proxy")
	proxies, err := NewProxies("")
	if err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{
		"http://a.test/":       "socks5://proxy:1080 <nil>",
		"https://exempt.test/": "<nil> <nil>",
		"https://a.test/":      "unusable: https_proxy has the scheme socks4; use http, https or socks5",
	} {
		u, _ := uri.Parse(url)
		got := fmt.Sprint(proxies.For(u))
		if got != want {
			t.Errorf("%s: got %s", url, got)
		}
	}
}
