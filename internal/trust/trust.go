// Package trust is TLS between the server and those who call it.
package trust

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Fingerprint is the SHA-256 of a certificate's public key, as sha256:HEX. The empty one trusts the system's authorities.
type Fingerprint string

const prefix = "sha256:"

// FingerprintOf returns a certificate's fingerprint.
func FingerprintOf(certificate *x509.Certificate) Fingerprint {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return Fingerprint(prefix + hex.EncodeToString(sum[:]))
}

// ParseFingerprint also takes the spellings of browsers and OpenSSL.
func ParseFingerprint(text string) (Fingerprint, error) {
	if text = strings.ToLower(strings.TrimSpace(text)); text == "" {
		return "", nil
	}
	digits := strings.NewReplacer(":", "", " ", "").Replace(strings.TrimPrefix(text, prefix))
	if sum, err := hex.DecodeString(digits); err != nil || len(sum) != sha256.Size {
		return "", fmt.Errorf("a fingerprint is %s and 64 hexadecimal digits, not %q", prefix, text)
	}
	return Fingerprint(prefix + digits), nil
}

// ForCurl is the value of curl's --pinnedpubkey.
func (f Fingerprint) ForCurl() string {
	sum, _ := hex.DecodeString(strings.TrimPrefix(string(f), prefix)) // it has been parsed
	return "sha256//" + base64.StdEncoding.EncodeToString(sum)
}

// ErrUntrusted is wrapped by the error for a server that cannot prove who it is.
var ErrUntrusted = errors.New("the server is not trusted")

// Client returns a new configuration that accepts only the server with this fingerprint.
func (f Fingerprint) Client() *tls.Config {
	if f == "" {
		return &tls.Config{}
	}
	return &tls.Config{
		InsecureSkipVerify: true, // the handshake still proves that it has the key, which says more than a name
		VerifyConnection: func(state tls.ConnectionState) error {
			if shown := FingerprintOf(state.PeerCertificates[0]); shown != f {
				return fmt.Errorf("%w: its fingerprint is %s, not %s", ErrUntrusted, shown, f)
			}
			return nil
		},
	}
}

// Explain adds the remedy to an error of a handshake, and passes any other on.
func Explain(err error) error {
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w. It shows the fingerprint %s; if the server's log gives that too, pass it as --fingerprint or RANKYARD_FINGERPRINT",
			ErrUntrusted, refusal.Err, FingerprintOf(refusal.UnverifiedCertificates[0]))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || err != nil && strings.Contains(err.Error(), "HTTP response to HTTPS client") {
		return fmt.Errorf("%w: it does not speak TLS; if it runs with --plain-http, start its URL with http://", ErrUntrusted)
	}
	return err
}
