package az

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This is Azurite's account, whose key Microsoft publishes.
const (
	developmentName = "devstoreaccount1"
	developmentKey  = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// settings are the parts of a connection string that matter to blobs.
type settings struct{ name, key, sas, endpoint, protocol, suffix string }

func parseConnectionString(text string) settings {
	values := map[string]string{}
	for pair := range strings.SplitSeq(strings.Trim(text, "\"' \t\r\n"), ";") {
		name, value, _ := strings.Cut(pair, "=")
		values[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	if strings.EqualFold(values["usedevelopmentstorage"], "true") {
		return development(cmp.Or(values["developmentstorageproxyuri"], "http://127.0.0.1"))
	}
	return settings{
		name: values["accountname"], key: values["accountkey"], sas: values["sharedaccesssignature"],
		endpoint: values["blobendpoint"], protocol: values["defaultendpointsprotocol"], suffix: values["endpointsuffix"],
	}
}

// development returns Azurite's settings. It takes only the scheme and host of server, as Microsoft's libraries do.
func development(server string) settings {
	s := settings{name: developmentName, key: developmentKey, endpoint: server}
	if u, err := url.Parse(server); err == nil {
		s.endpoint = u.Scheme + "://" + net.JoinHostPort(u.Hostname(), "10000") + "/" + developmentName
	}
	return s
}

// settings returns the account's settings, and where their credentials, if any, came from.
func (c Config) settings(env *schemes.Env) (settings, store.Login, error) {
	s, login := c.givenSettings(env)
	wanted, given := cmp.Or(c.Account, accountAt(c.Endpoint)), cmp.Or(s.name, accountAt(s.endpoint))
	areBothNamed := wanted != "" && given != ""
	isSame := strings.EqualFold(wanted, given)
	if !areBothNamed {
		choosesNone, givesNone := c.Account+c.Endpoint == "", s.name+s.endpoint == ""
		isSame = choosesNone || givesNone || c.Endpoint != "" && strings.TrimSuffix(c.Endpoint, "/") == strings.TrimSuffix(s.endpoint, "/")
	}
	switch {
	case isSame:
	case login.Ambient: // a SAS is a secret, so it goes only to an account that is known to be its own
		s = settings{}
	case areBothNamed:
		return s, login, fault.Invalid("the connection string is not that of the account %.40q", wanted)
	}
	s.name, s.endpoint = cmp.Or(s.name, wanted), cmp.Or(c.Endpoint, s.endpoint)
	return s, login, nil
}

// accountAt returns the account that an endpoint's host names or, as on Azurite, its path. It is "" if neither does.
func accountAt(endpoint string) string {
	u, err := uri.Parse(endpoint)
	if err != nil {
		return ""
	}
	if name, _, _ := strings.Cut(u.Host(), "."); strings.Contains(u.Host(), ".blob.") {
		return name
	}
	return strings.Trim(u.Path(), "/")
}

// givenSettings returns those of the connection string, or else of the variables.
func (c Config) givenSettings(env *schemes.Env) (settings, store.Login) {
	if c.ConnectionString != "" {
		return parseConnectionString(c.ConnectionString), store.FromConfig
	}
	variable := func(name string) string { return strings.TrimSpace(store.Variable(env, name)) }
	if text := variable("AZURE_STORAGE_CONNECTION_STRING"); text != "" {
		return parseConnectionString(text), store.Login{Source: "AZURE_STORAGE_CONNECTION_STRING", Ambient: true}
	}
	s := settings{name: variable("AZURE_STORAGE_ACCOUNT"), key: variable("AZURE_STORAGE_KEY"), sas: variable("AZURE_STORAGE_SAS_TOKEN")}
	if s.sas != "" {
		return s, store.Login{Source: "AZURE_STORAGE_SAS_TOKEN", Ambient: true}
	}
	return s, store.Login{Source: "AZURE_STORAGE_KEY", Ambient: true}
}

func (s settings) address() (*uri.URL, error) {
	switch {
	case s.endpoint != "":
		return store.ParseEndpoint("BlobEndpoint", s.endpoint)
	case s.name == "":
		return nil, fault.Invalid("no storage account is named; set AZURE_STORAGE_ACCOUNT, or AccountName in AZURE_STORAGE_CONNECTION_STRING")
	case strings.Trim(strings.ToLower(s.name), "abcdefghijklmnopqrstuvwxyz0123456789") != "":
		return nil, fault.Invalid("the name of a storage account has only letters and digits")
	}
	return store.ParseEndpoint("the account's address", cmp.Or(s.protocol, "https")+"://"+s.name+".blob."+cmp.Or(s.suffix, "core.windows.net"))
}

// credentials returns the SAS or else the key that s holds, which came from login.
func (s settings) credentials(login store.Login) (found store.Credentials, err error) {
	found.Login = login
	if s.sas != "" {
		found.Sign, err = withSAS(s.sas)
	} else {
		found.Sign, err = withSharedKey(s.name, s.key)
	}
	if err != nil {
		return found, login.Unusable(err)
	}
	return found, nil
}
