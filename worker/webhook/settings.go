package webhook

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Settings say where messages go. The zero value is no webhook.
type Settings struct {
	URL       string `json:"url,omitempty"`        // a secret too: whoever has it can post to the channel
	Secret    string `json:"secret,omitempty"`     // base64, perhaps after whsec_
	PublicURL string `json:"public_url,omitempty"` // where people open the dashboard, if that is known
}

// The Standard Webhooks specification asks for no fewer.
const minKeyBytes = 24

// Check returns an error that quotes no secret.
func (s Settings) Check() error {
	if s.PublicURL != "" && (!isHTTP(s.PublicURL) || strings.ContainsAny(s.PublicURL, "?#@ ")) {
		return errors.New("the public URL must be like https://rankyard.example.com, with no password or query")
	}
	if s.URL == "" {
		return nil
	}
	if !isHTTP(s.URL) {
		return errors.New("the webhook's URL must be a whole http:// or https:// URL")
	}
	_, err := s.key()
	return err
}

func (s Settings) key() ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(s.Secret, "whsec_"))
	if err != nil || len(key) < minKeyBytes {
		return nil, fmt.Errorf("the webhook needs a secret of at least %d bytes in base64, from RANKYARD_WEBHOOK_SECRET "+
			"or --webhook-secret-file; make one with: openssl rand -base64 32", minKeyBytes)
	}
	return key, nil
}

func isHTTP(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != ""
}
