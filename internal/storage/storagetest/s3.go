// Package storagetest runs a real S3 server for tests, behind a proxy that brings on faults.
package storagetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/testkit"
)

const (
	accessKey = "rankyard-test"
	region    = "us-east-1"
)

// S3 is a MinIO on loopback. Stop and Restart belong on the test's own goroutine.
type S3 struct {
	*Proxy
	Bucket string

	t               testing.TB
	program, folder string
	direct          *minio.Core // goes past the proxy
	stop            func()      // nil while stopped
}

// StartS3 starts a server with one empty bucket, until the test ends. Without MinIO it skips the test.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	s := &S3{Bucket: "checkpoints", t: t, program: findMinIO(t), folder: t.TempDir(), Proxy: newProxy(t, rand.Text())}
	t.Cleanup(func() {
		s.Stop()
		storage.CloseIdleConnections()
	})
	s.Restart()
	require.NoError(t, s.direct.MakeBucket(t.Context(), s.Bucket, minio.MakeBucketOptions{}))
	return s
}

func findMinIO(t testing.TB) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	for _, name := range []string{filepath.Join(here, "../../../../.tools/bin/minio"), "minio"} {
		if program, err := exec.LookPath(name); err == nil {
			return program
		}
	}
	const reason = "there is no minio to test S3 with; run tools/install test"
	fmt.Fprintf(os.Stderr, "SKIPPED %s: %s\n", t.Name(), reason)
	t.Skip(reason)
	return ""
}

// Variables returns a new copy of the environment that leads to the server, through the proxy.
func (s *S3) Variables() map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL":          "http://" + s.Address,
		"AWS_ACCESS_KEY_ID":         accessKey,
		"AWS_SECRET_ACCESS_KEY":     s.secretKey,
		"AWS_REGION":                region,
		"AWS_EC2_METADATA_DISABLED": "true",
	}
}

// Open returns the store at a key in the bucket.
func (s *S3) Open(t testing.TB, key string) storage.Store {
	t.Helper()
	at, err := storage.Parse("s3://" + s.Bucket + "/" + key)
	require.NoError(t, err)
	store, err := at.Open(storage.Environment{Variables: s.Variables()})
	require.NoError(t, err)
	return store
}

// BeginUpload leaves a multipart upload unfinished, as a killed writer would.
func (s *S3) BeginUpload(t testing.TB, key string) {
	t.Helper()
	_, err := s.direct.NewMultipartUpload(t.Context(), s.Bucket, key, minio.PutObjectOptions{})
	require.NoError(t, err)
}

// Uploads counts a key's unfinished multipart uploads.
func (s *S3) Uploads(t testing.TB, key string) int {
	t.Helper()
	page, err := s.direct.ListMultipartUploads(t.Context(), s.Bucket, key, "", "", "", 1000)
	require.NoError(t, err)
	return len(page.Uploads)
}

// Stop kills the server. The proxy keeps its port, so that no other test can take it, and breaks
// each connection.
func (s *S3) Stop() {
	s.forwardTo("")
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// Restart stops the server if it runs, and starts it with the same address and data.
func (s *S3) Restart() {
	s.t.Helper()
	// Something else may take a free port before MinIO does.
	for range 3 {
		if s.Stop(); s.launch() {
			return
		}
	}
	log, _ := os.ReadFile(filepath.Join(s.folder, "log"))
	s.t.Fatalf("MinIO does not start:\n%s", log)
}

func (s *S3) launch() bool {
	address := freeAddress(s.t)
	log, err := os.Create(filepath.Join(s.folder, "log"))
	require.NoError(s.t, err)
	defer log.Close()
	command := exec.Command(s.program, "server", "--quiet", "--address", address, filepath.Join(s.folder, "data"))
	command.Env = []string{
		"HOME=" + s.folder, "MINIO_ROOT_USER=" + accessKey, "MINIO_ROOT_PASSWORD=" + s.secretKey,
		"MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off",
		"MINIO_CI_CD=1", // or it sets aside gigabytes of memory
	}
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, diesWithParent()
	require.NoError(s.t, command.Start())
	running, exited := context.WithCancel(context.Background())
	go func() {
		_ = command.Wait()
		exited()
	}()
	s.stop = func() {
		_ = command.Process.Kill()
		<-running.Done()
	}

	s.direct, err = minio.NewCore(address, &minio.Options{
		Creds: credentials.NewStaticV4(accessKey, s.secretKey, ""), Region: region,
		Transport: &http.Transport{DisableKeepAlives: true}, MaxRetries: 1,
	})
	require.NoError(s.t, err)
	testkit.Await(s.t, "MinIO to start", func() bool {
		_, err := s.direct.ListBuckets(running)
		return err == nil || running.Err() != nil
	})
	s.forwardTo(address)
	return running.Err() == nil
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
