package gate

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

// For the database's connections and for uploads.
const spareFiles = 256

// Listener hangs up on a connection that would be one too many. Left in the kernel's queue, it would wait in silence.
func Listener(inner net.Listener, most int, log *slog.Logger) net.Listener {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil && files.Cur < uint64(most+spareFiles) {
		most = max(int(files.Cur)-spareFiles, int(files.Cur)/2)
	}
	return &listener{Listener: inner, most: int64(most), log: log, warnings: rate.Sometimes{Interval: time.Minute}}
}

type listener struct {
	net.Listener
	most     int64
	log      *slog.Logger
	warnings rate.Sometimes
	open     atomic.Int64
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < l.most {
			l.open.Add(1)
			return counted{conn, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		_ = conn.Close()
		l.warnings.Do(func() {
			l.log.Warn("connections are being refused, since so many are open; a low ulimit -n lowers the limit", "limit", l.most)
		})
	}
}

type counted struct {
	net.Conn
	release func()
}

func (c counted) Close() error {
	c.release()
	return c.Conn.Close()
}

// CloseWrite is how net/http has a refusal arrive although the body was not read.
func (c counted) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
