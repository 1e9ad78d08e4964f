package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

// Generate returns a self-signed certificate and its key, in PEM. Whatever checks names, as Prometheus does, is told to expect "rankyard".
func Generate() (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "rankyard"},
		DNSNames: []string{"rankyard", "localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(30, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return "", err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), err
}

// Files is a certificate that somebody else issues and renews.
type Files struct {
	certificatePath, keyPath string

	mu      sync.Mutex // guards the rest
	current tls.Certificate
	readAt  time.Time
}

const rereadAfter = time.Second

// ReadFiles checks that a certificate and a key belong together.
func ReadFiles(certificatePath, keyPath string) (*Files, error) {
	current, err := tls.LoadX509KeyPair(certificatePath, keyPath)
	return &Files{certificatePath: certificatePath, keyPath: keyPath, current: current, readAt: time.Now()}, err
}

// Certificate returns what the files hold now, or else what they held last: a renewal replaces one after the other.
func (f *Files) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) > rereadAfter {
		if renewed, err := tls.LoadX509KeyPair(f.certificatePath, f.keyPath); err == nil {
			f.current = renewed
		}
		f.readAt = time.Now()
	}
	return new(f.current), nil
}
