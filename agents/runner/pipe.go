//go:build linux

package runner

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// pipe passes what a rank writes to one stream on to a consumer.
type pipe struct {
	file    *os.File
	raw     syscall.RawConn
	consume func([]byte)

	mu     sync.Mutex // makes a read and its consumption one step, which keeps the order
	buffer [64 << 10]byte
}

// newPipe also returns the blocking end to write to, which the caller must close.
func newPipe(consume func([]byte)) (*pipe, int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, 0, err
	}
	err := unix.SetNonblock(ends[0], true)
	p := &pipe{file: os.NewFile(uintptr(ends[0]), "rank's output"), consume: consume}
	if err == nil {
		p.raw, err = p.file.SyscallConn()
	}
	if err != nil {
		return nil, 0, errors.Join(err, p.file.Close(), unix.Close(ends[1]))
	}
	go p.follow()
	return p, ends[1], nil
}

func (p *pipe) follow() {
	for n := 1; n > 0; {
		err := p.raw.Read(func(fd uintptr) (done bool) {
			var err error
			n, err = p.read(fd)
			return !errors.Is(err, unix.EAGAIN)
		})
		if err != nil {
			return
		}
	}
}

func (p *pipe) read(fd uintptr) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, err := unix.Read(int(fd), p.buffer[:])
	if n > 0 {
		p.consume(p.buffer[:n])
	}
	return n, err
}

// drain consumes all that has been written so far. Waiting for the end of the file
// would not do: a rank's children may keep the pipe open, and keep writing.
func (p *pipe) drain() {
	const largestPipe = 1 << 20
	_ = p.raw.Control(func(fd uintptr) {
		for total := 0; total <= largestPipe; {
			n, _ := p.read(fd)
			if n <= 0 {
				return
			}
			total += n
		}
	})
}

func (p *pipe) close() {
	p.drain()
	_ = p.file.Close()
}
