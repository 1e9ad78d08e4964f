// Package psk is TLS 1.3 between ends that have a pre-shared secret.
//
// crypto/tls has no cipher suites for such secrets. So each end derives the same two Ed25519 keys
// from it, the dialler's and the listener's, proves that it has its own, and accepts only the other.
// A connection's keys are agreed afresh, so a secret that leaks later opens no recorded traffic.
package psk

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync"
)

// ErrStranger means that the other end has another secret.
var ErrStranger = errors.New("it does not have the same secret")

// Key encrypts connections with one secret. A nil Key leaves them as they are.
type Key struct{ dialler, listener func() (*tls.Config, error) }

// New returns the key for a secret, which must be random: it is not stretched as a password would have to be.
func New(secret []byte) *Key { return Named("", secret) }

// Named is New for one of the many keys of a ListenerFor. The name travels in the clear, as a host's would.
func Named(name string, secret []byte) *Key {
	end := func(own, other string) func() (*tls.Config, error) {
		return sync.OnceValues(func() (*tls.Config, error) { return configure(name, secret, own, other) })
	}
	return &Key{dialler: end("dialler", "listener"), listener: end("listener", "dialler")}
}

func derive(secret []byte, end string) (ed25519.PrivateKey, error) {
	if len(secret) == 0 {
		return nil, errors.New("there is no secret to encrypt with")
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, "rankyard psk 1 "+end, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func configure(name string, secret []byte, ownEnd, otherEnd string) (*tls.Config, error) {
	own, err := derive(secret, ownEnd)
	if err != nil {
		return nil, err
	}
	other, err := derive(secret, otherEnd)
	if err != nil {
		return nil, err
	}
	blank := &x509.Certificate{} // only its key is looked at, so clocks do not matter
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, own.Public(), own)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: name,
		Certificates:       []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: own}},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // there is no authority: VerifyConnection decides
		VerifyConnection: func(state tls.ConnectionState) error {
			if !other.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return ErrStranger
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true, // small first records are for browsers
	}, nil
}

// Dialled makes the handshake on a new connection, and closes that if it fails.
func (k *Key) Dialled(ctx context.Context, plain net.Conn) (net.Conn, error) {
	if k == nil {
		return plain, nil
	}
	config, err := k.dialler()
	if err == nil {
		c := newConn(plain, tls.Client, config)
		if err = c.HandshakeContext(ctx); err == nil {
			return c, nil
		}
	}
	_ = plain.Close()
	if _, is := errors.AsType[tls.RecordHeaderError](err); is {
		return nil, errors.New("it does not encrypt")
	}
	return nil, err
}

// Listener returns one whose connections fail at their first use, unless the dialler has the key.
func (k *Key) Listener(plain net.Listener) net.Listener {
	if k == nil {
		return plain
	}
	return ListenerFor(plain, func(string) *Key { return k })
}

// ListenerFor is Listener for many keys, of which the dialler names one.
func ListenerFor(plain net.Listener, named func(name string) *Key) net.Listener {
	return listener{plain, &tls.Config{
		MinVersion:         tls.VersionTLS13,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return named(hello.ServerName).listener() },
	}}
}

type listener struct {
	net.Listener
	config *tls.Config
}

func (l listener) Accept() (net.Conn, error) {
	plain, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return newConn(plain, tls.Server, l.config), nil
}
