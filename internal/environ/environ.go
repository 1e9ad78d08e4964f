// Package environ converts between a process's environment and a map.
package environ

import (
	"maps"
	"slices"
	"strings"
)

// The variables through which Rankyard's own programs are given secrets. No job inherits them.
const (
	Token         = "RANKYARD_TOKEN"
	DatabaseURL   = "RANKYARD_DATABASE_URL"
	WebhookURL    = "RANKYARD_WEBHOOK_URL"
	WebhookSecret = "RANKYARD_WEBHOOK_SECRET"
)

// Parse reads KEY=VALUE pairs, and leaves out Rankyard's secrets.
func Parse(pairs []string) map[string]string {
	env := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		if !slices.Contains([]string{"", Token, DatabaseURL, WebhookURL, WebhookSecret}, key) {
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
