package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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
