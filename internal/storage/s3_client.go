package storage

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/net/http/httpproxy"
)

// maxClients bounds the cache, to which each renewal of a session's keys adds one.
const maxClients = 64

// route is what stores must have in common to share connections.
type route struct {
	caBundle string
	proxies  httpproxy.Config
	stall    time.Duration
}

// shared keeps connections, buckets' regions and the role's keys from one Open to the next.
var shared = struct {
	sync.Mutex
	clients    map[s3Settings]*minio.Core
	transports map[route]*http.Transport
}{clients: map[s3Settings]*minio.Core{}, transports: map[route]*http.Transport{}}

// CloseIdleConnections closes the connections to S3 that stores keep for later.
func CloseIdleConnections() {
	shared.Lock()
	defer shared.Unlock()
	for _, transport := range shared.transports {
		transport.CloseIdleConnections()
	}
}

func s3Client(settings s3Settings) (*minio.Core, error) {
	shared.Lock()
	defer shared.Unlock()
	if client := shared.clients[settings]; client != nil {
		return client, nil
	}
	if shared.transports[settings.route] == nil {
		transport, err := newTransport(settings.route)
		if err != nil {
			return nil, err
		}
		shared.transports[settings.route] = transport
	}
	client, err := minio.NewCore(cmp.Or(settings.host, "s3.amazonaws.com"), &minio.Options{
		Creds:      settings.keys.credentials(),
		Secure:     settings.secure,
		Region:     settings.region,
		Transport:  stallGuard{shared.transports[settings.route], settings.route.stall},
		MaxRetries: 1, // one try: only the store can start a section again
	})
	if err != nil {
		return nil, err
	}
	client.SetS3EnableDualstack(false) // as in Amazon's own tools
	if len(shared.clients) == maxClients {
		clear(shared.clients)
	}
	shared.clients[settings] = client
	return client, nil
}

func (k s3Keys) credentials() *credentials.Credentials {
	if k != (s3Keys{}) {
		return credentials.NewStaticV4(k.id, k.secret, k.token)
	}
	// No proxy, and little patience: outside a cloud nothing answers.
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * time.Second}
	return credentials.New(&credentials.IAM{Client: client})
}

func newTransport(r route) (*http.Transport, error) {
	proxyFor := r.proxies.ProxyFunc()
	transport := &http.Transport{
		Proxy:               func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) },
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12}, // also keeps to HTTP/1, with a connection for each part
		TLSHandshakeTimeout: r.stall,
		MaxIdleConnsPerHost: 4 * partsAtOnce,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
	}
	if r.caBundle == "" {
		return transport, nil
	}
	bundle, err := os.ReadFile(r.caBundle)
	if err != nil {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %s holds no PEM certificate", r.caBundle)
	}
	return transport, nil
}
