package storage

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestS3Settings(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(home, ".aws"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(home, ".aws/credentials"), []byte(
		"[default]\naws_access_key_id = usual\naws_secret_access_key = hush\n[work]\naws_access_key_id=work\naws_secret_access_key=hush\n"), 0o600))
	t.Setenv("AWS_ACCESS_KEY_ID", "process")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hush")
	t.Setenv("HOME", home)
	const (
		plain, internLM = "s3://bucket", "boto3:s3://bucket.127.0.0.1"
		endpoint        = "AWS_ENDPOINT_URL=http://127.0.0.1:1 "
		keys            = "AWS_ACCESS_KEY_ID=aws AWS_SECRET_ACCESS_KEY=hush "
		internKeys      = "S3_ACCESS_KEY_ID=intern S3_SECRET_ACCESS_KEY_ID=hush "
	)
	for _, c := range []struct{ at, variables, want string }{
		{plain, keys + "AWS_DEFAULT_REGION=b AWS_REGION=a", "Amazon S3 a aws"},
		{plain, keys + internKeys + endpoint, "http://127.0.0.1:1 us-east-1 aws"},
		{plain, keys + endpoint + "AWS_ENDPOINT_URL_S3=https://127.0.0.1:2/", "https://127.0.0.1:2 us-east-1 aws"},
		{plain, internKeys + endpoint, "us-east-1 intern"},
		{internLM, keys + internKeys + endpoint, "http://127.0.0.1 us-east-1 intern"},
		{internLM, keys, "us-east-1 aws"},
		{plain, endpoint + "HOME=@", "us-east-1 usual"},
		{plain, endpoint + "AWS_SHARED_CREDENTIALS_FILE=@/.aws/credentials AWS_PROFILE=work", "us-east-1 work"},
		{plain, endpoint + "HOME=@ AWS_PROFILE=play", `no profile "play"`},
		{plain, endpoint, "no keys"},
		{internLM, "", "S3_SECRET_ACCESS_KEY_ID"},
		{plain, "AWS_EC2_METADATA_DISABLED=True", "no keys"},
		{plain, endpoint + "AWS_SECRET_ACCESS_KEY=hush", "only one of"},
		{plain, keys + "AWS_ENDPOINT_URL=127.0.0.1:1", "must be http://"},
		{plain, keys + "AWS_ENDPOINT_URL=http://me:hush@127.0.0.1", "must be http://"},
	} {
		variables := map[string]string{}
		for pair := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(pair, "=")
			if rest, ok := strings.CutPrefix(value, "@"); ok {
				value = home + rest
			}
			variables[name] = value
		}
		settings, err := readS3Settings(mustParse(t, c.at), variables)
		got := settings.server() + " " + settings.region + " " + settings.keys.id
		if err != nil {
			got = err.Error()
		}
		assert.Contains(t, got, c.want, c.variables)
		assert.NotContains(t, got, "hush")
	}
}
