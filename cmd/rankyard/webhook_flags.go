package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/worker/webhook"
)

// webhookFlags returns a function that lays the environment, and then the flags, over earlier settings.
func webhookFlags(command *cobra.Command) func(earlier webhook.Settings) (webhook.Settings, error) {
	flags := command.Flags()
	url := flags.String("webhook-url", "", "the `URL` to tell when a job fails, stalls or ends (default: "+environ.WebhookURL+", which ps does not show)")
	secretFile := flags.String("webhook-secret-file", "", "a `file` with the secret that signs the webhook's messages (default: the text of "+environ.WebhookSecret+")")
	publicURL := flags.String("public-url", "", "the `URL` at which people open the dashboard, for the webhook's links")
	return func(s webhook.Settings) (webhook.Settings, error) {
		s.URL, s.Secret = cmp.Or(os.Getenv(environ.WebhookURL), s.URL), cmp.Or(os.Getenv(environ.WebhookSecret), s.Secret)
		s.URL = *cmp.Or(ifGiven(command, "webhook-url", url), &s.URL)
		s.PublicURL = *cmp.Or(ifGiven(command, "public-url", publicURL), &s.PublicURL)
		if *secretFile != "" {
			content, err := os.ReadFile(*secretFile)
			if err != nil {
				return s, fmt.Errorf("--webhook-secret-file: %w", err)
			}
			s.Secret = string(content)
		}
		s.URL, s.Secret = strings.TrimSpace(s.URL), strings.TrimSpace(s.Secret)
		return s, s.Check()
	}
}
