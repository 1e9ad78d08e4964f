package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"gopkg.in/ini.v1"
)

// s3Settings is all that a client is made from.
type s3Settings struct {
	host   string // empty for Amazon's own
	secure bool
	region string // empty to ask the server
	keys   s3Keys // empty for the machine's role
	route  route
}

type s3Keys struct {
	id, secret, token string
	source            string // in words, for errors
}

func (s s3Settings) server() string {
	switch {
	case s.host == "":
		return "Amazon S3"
	case s.secure:
		return "https://" + s.host
	}
	return "http://" + s.host
}

func (k s3Keys) hideIn(text string) string {
	for _, secret := range []string{k.secret, k.token} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}

func readS3Settings(at Location, variables map[string]string) (settings s3Settings, err error) {
	settings = s3Settings{
		secure: true,
		region: cmp.Or(variables["AWS_REGION"], variables["AWS_DEFAULT_REGION"]),
		route: route{
			caBundle: variables["AWS_CA_BUNDLE"],
			stall:    StallTimeout,
			proxies: httpproxy.Config{
				HTTPProxy:  cmp.Or(variables["http_proxy"], variables["HTTP_PROXY"]),
				HTTPSProxy: cmp.Or(variables["https_proxy"], variables["HTTPS_PROXY"]),
				NoProxy:    cmp.Or(variables["no_proxy"], variables["NO_PROXY"]),
			},
		},
	}
	if at.host != "" {
		settings.host, settings.secure = at.host, false
	} else if endpoint := cmp.Or(variables["AWS_ENDPOINT_URL_S3"], variables["AWS_ENDPOINT_URL"]); endpoint != "" {
		if settings.host, settings.secure, err = parseEndpoint(endpoint); err != nil {
			return settings, err
		}
	}
	if settings.host != "" && !strings.Contains(settings.host, ".amazonaws.com") { // whose names have the region in them
		settings.region = cmp.Or(settings.region, "us-east-1")
	}

	if settings.keys, err = readKeys(at, variables); err != nil || settings.keys != (s3Keys{}) {
		return settings, err
	}
	const advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, in the job's environment"
	switch {
	case at.host != "":
		err = fmt.Errorf("there are no keys for %s; set S3_ACCESS_KEY_ID and S3_SECRET_ACCESS_KEY_ID, or %s", settings.server(), advice)
	case settings.host != "", strings.EqualFold(variables["AWS_EC2_METADATA_DISABLED"], "true"):
		err = fmt.Errorf("there are no keys for %s; %s", settings.server(), advice)
	}
	return settings, err
}

func parseEndpoint(text string) (host string, secure bool, err error) {
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Hostname() == "" ||
		endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" || endpoint.RawQuery != "" {
		// The text is left out, since it may hold a password.
		return "", false, errors.New("AWS_ENDPOINT_URL (or AWS_ENDPOINT_URL_S3) must be http://HOST[:PORT] or https://HOST[:PORT]")
	}
	return endpoint.Host, endpoint.Scheme == "https", nil
}

// readKeys returns none, and no error, if nothing names any.
func readKeys(at Location, variables map[string]string) (s3Keys, error) {
	// InternLM's names come first in its own spelling, and otherwise stand in for missing standard ones.
	names := [][3]string{{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}, {"S3_ACCESS_KEY_ID", "S3_SECRET_ACCESS_KEY_ID"}}
	if at.host != "" {
		names[0], names[1] = names[1], names[0]
	} else if variables["S3_SECRET_ACCESS_KEY_ID"] == "" || variables["AWS_PROFILE"] != "" {
		names = names[:1]
	}
	for _, name := range names {
		keys := s3Keys{id: variables[name[0]], secret: variables[name[1]], token: variables[name[2]], source: name[0] + " and " + name[1]}
		if keys.id != "" && keys.secret != "" {
			return keys, nil
		}
		if keys.id != "" || keys.secret != "" {
			return s3Keys{}, fmt.Errorf("only one of %s is set", keys.source)
		}
	}
	return readProfile(variables)
}

// readProfile does not use minio-go's reader, which consults the process's environment and runs commands.
func readProfile(variables map[string]string) (s3Keys, error) {
	named, file, home := variables["AWS_PROFILE"], variables["AWS_SHARED_CREDENTIALS_FILE"], variables["HOME"]
	if below, ok := strings.CutPrefix(cmp.Or(file, "~/.aws/credentials"), "~/"); ok && home != "" {
		file = filepath.Join(home, below)
	}
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s3Keys{}, err
	}
	profiles, err := ini.LoadSources(ini.LoadOptions{IgnoreInlineComment: true, SkipUnrecognizableLines: true}, data)
	if err != nil {
		return s3Keys{}, fmt.Errorf("%s is not a credentials file", file) // the parser's error quotes lines
	}
	profile := profiles.Section(cmp.Or(named, "default"))
	keys := s3Keys{
		id:     profile.Key("aws_access_key_id").Value(),
		secret: profile.Key("aws_secret_access_key").Value(),
		token:  profile.Key("aws_session_token").Value(),
		source: fmt.Sprintf("profile %q in %s", profile.Name(), cmp.Or(file, "~/.aws/credentials (HOME is not set)")),
	}
	switch {
	case keys.id != "" && keys.secret != "":
		return keys, nil
	case named != "" || keys.id != "" || keys.secret != "":
		return s3Keys{}, fmt.Errorf("there is no %s with aws_access_key_id and aws_secret_access_key", keys.source)
	}
	return s3Keys{}, nil
}
