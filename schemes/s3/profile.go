package s3

import (
	"cmp"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/fetch/fetch/internal/base/fault"
)

// This file finds the endpoints that the AWS files nest under "s3 =". In a profile the
// SDK ignores those, and its parser is not exported.

// section holds the settings under one heading. A nested one has a key such as "s3.endpoint_url".
type section map[string]string

// nestedEndpoint also reads "s3api", the name of the AWS CLI's other command for S3.
func (s section) nestedEndpoint() string {
	return cmp.Or(s["s3.endpoint_url"], s["s3api.endpoint_url"])
}

// profileEndpoint returns the endpoint for S3 in the profile or its services, or "". It fails
// where those seem meant to name one and do not, since the data would then go to Amazon.
func profileEndpoint(loaded aws.Config) (string, error) {
	name, configFile, credentialsFile := profileOf(loaded)
	sections := readSections(configFile)
	profile := sections["profile "+name]
	if profile == nil && name == "default" {
		profile = sections[name]
	}
	withKeys := readSections(credentialsFile)[name]
	servicesName := cmp.Or(withKeys["services"], profile["services"])
	services, hasServices := sections["services "+servicesName]
	endpoint := cmp.Or(
		services.nestedEndpoint(), withKeys.nestedEndpoint(), profile.nestedEndpoint(),
		aws.ToString(loaded.BaseEndpoint), profile["endpoint_url"],
	)
	switch {
	case servicesName != "" && !hasServices:
		return "", fault.Invalid("the AWS profile %q names the section [services %s], which %s lacks", name, servicesName, configFile)
	case endpoint == "" && services["endpoint_url"] != "":
		return "", fault.Invalid(`in [services %s] of %s, endpoint_url must be indented under "s3 ="`, servicesName, configFile)
	}
	return endpoint, nil
}

func profileOf(loaded aws.Config) (name, configFile, credentialsFile string) {
	for _, source := range loaded.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			configFile, credentialsFile = source.SharedConfigFile, source.SharedCredentialsFile
		case config.SharedConfig:
			name = source.Profile
		}
	}
	return cmp.Or(name, "default"), cmp.Or(configFile, config.DefaultSharedConfigFilename()), cmp.Or(credentialsFile, config.DefaultSharedCredentialsFilename())
}

// readSections returns none for a file that cannot be read, as the SDK does.
func readSections(path string) map[string]section {
	content, _ := os.ReadFile(path)
	sections, current := map[string]section{}, section{}
	var parent string
	var parentIndent int
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		text := withoutComment(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		key, value, isSetting := cutSetting(text)
		switch {
		case strings.HasPrefix(text, "["):
			heading, _, _ := strings.Cut(text[1:], "]")
			heading = strings.Join(strings.Fields(heading), " ")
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
		if startsWord && (c == '#' || c == ';') {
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
