package server

import (
	"context"
	"crypto/tls"

	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/store"
)

// TLS says which certificate a server shows. The zero value is plain HTTP.
type TLS struct {
	Files     *trust.Files
	Generated bool
}

func (t TLS) on() bool { return t.Files != nil || t.Generated }

// configure returns nil for plain HTTP, and a fingerprint only where no authority vouches for the certificate.
func (t TLS) configure(ctx context.Context, database *store.Store) (*tls.Config, trust.Fingerprint, error) {
	switch {
	case t.Files != nil:
		return &tls.Config{GetCertificate: t.Files.Certificate}, "", nil
	case !t.Generated:
		return nil, "", nil
	}
	pem, err := trust.Generate()
	if err == nil {
		pem, err = database.Certificate(ctx, pem)
	}
	if err != nil {
		return nil, "", err
	}
	certificate, err := tls.X509KeyPair([]byte(pem), []byte(pem))
	if err != nil {
		return nil, "", err
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, trust.FingerprintOf(certificate.Leaf), nil
}
