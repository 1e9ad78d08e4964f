package runflags

import (
	"fmt"
	"os"
	"strings"

	"github.com/rankyard/rankyard/internal/jobfile"
)

// WithVariables adds the values of --env to an environment, which may be nil.
func WithVariables(env map[string]string, pairs []string) (map[string]string, error) {
	return withPairs(env, pairs, ownVariable)
}

// withPairs adds KEY=VALUE pairs to a map; bare finds the value for a KEY alone.
func withPairs(values map[string]string, pairs []string, bare func(key string) (string, error)) (map[string]string, error) {
	if values == nil {
		values = map[string]string{}
	}
	for _, pair := range pairs {
		key, value, complete := strings.Cut(pair, "=")
		if !complete {
			var err error
			if value, err = bare(key); err != nil {
				return nil, err
			}
		}
		values[key] = value
	}
	return values, nil
}

func ownVariable(key string) (string, error) {
	value, set := os.LookupEnv(key)
	if !set {
		return "", fmt.Errorf("%s is not set here, so it cannot be passed on", key)
	}
	return value, nil
}

func mustBe(form string) func(string) (string, error) {
	return func(key string) (string, error) { return "", fmt.Errorf("must be %s, not %q", form, key) }
}

// withFiles adds the variables of .env files to an environment.
func withFiles(env map[string]string, paths []string) (map[string]string, error) {
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		pairs, err := jobfile.Variables(content)
		if err == nil {
			env, err = WithVariables(env, pairs)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return env, nil
}
