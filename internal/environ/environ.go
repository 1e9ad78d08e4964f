// Package environ converts between a process's environment and a map.
package environ

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// The variables through which Rankyard's own programs are given secrets. No job inherits them.
const (
	Token         = "RANKYARD_TOKEN"
	Fingerprint   = "RANKYARD_FINGERPRINT"
	MetricsToken  = "RANKYARD_METRICS_TOKEN"
	DatabaseURL   = "RANKYARD_DATABASE_URL"
	WebhookURL    = "RANKYARD_WEBHOOK_URL"
	WebhookSecret = "RANKYARD_WEBHOOK_SECRET"
)

const inFile = "_FILE"

// Secret returns a variable, or else the content of the file that NAME_FILE names.
func Secret(name string) (string, error) {
	value, path := strings.TrimSpace(os.Getenv(name)), os.Getenv(name+inFile)
	if value != "" || path == "" {
		return value, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name+inFile, err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")), nil
}

// Parse reads KEY=VALUE pairs, and leaves out Rankyard's secrets.
func Parse(pairs []string) map[string]string {
	env := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		if !slices.Contains([]string{"", Token, Fingerprint, MetricsToken, DatabaseURL, WebhookURL, WebhookSecret}, strings.TrimSuffix(key, inFile)) {
			env[key] = value
		}
	}
	return env
}

// Pairs returns KEY=VALUE pairs, sorted.
func Pairs(env map[string]string) []string {
	pairs := make([]string, 0, len(env))
	for _, key := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, key+"="+env[key])
	}
	return pairs
}
