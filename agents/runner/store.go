//go:build linux

package runner

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/agents/psk"
	"github.com/rankyard/rankyard/agents/runner/torchstore"
	"github.com/rankyard/rankyard/internal/job"
)

// openStore returns a role's MASTER_PORT. Each attempt gets a new store, or its
// ranks would read the addresses of the dead ones.
func (a *attempt) openStore(role string) (port int, err error) {
	if a.Spec.Store == job.StoreInRank0 || a.Spec.Launcher {
		return reservePort(a)
	}
	host := a.listenHost()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(a.Spec.MasterPort)))
	if err != nil {
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0")) // another job has it; most scripts do not mind
	}
	if err != nil {
		return 0, err
	}
	peers := a.Peers
	a.held = append(a.held, torchstore.Serve(listener, torchstore.Config{
		Admit: func(client netip.Addr) bool { return client.IsLoopback() || slices.Contains(peers, client.String()) },
		Puzzled: func(err error) {
			failure := job.NewFailure(job.FailureStore, fmt.Sprintf(
				"PyTorch's store for role %s: %v; run with --store rank0, so that PyTorch hosts the store itself", role, err))
			go a.post(func() { a.fail(failure) }) // the loop may be closing the store
		},
	}))
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// listen opens a port for the job's other runners, and says where they reach it.
func (a *attempt) listen() (listener net.Listener, address string, err error) {
	if listener, err = net.Listen("tcp", net.JoinHostPort(a.listenHost(), "0")); err != nil {
		return nil, "", err
	}
	return listener, net.JoinHostPort(a.Address, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), nil
}

// keyFor returns nil unless the job encrypts.
func (a *attempt) keyFor(secret string) *psk.Key {
	if !a.Encrypt {
		return nil
	}
	return psk.New([]byte(secret))
}

// listenHost means all interfaces, unless the node is on loopback: an advertised
// address may be NAT's, and some scripts set MASTER_ADDR to localhost.
func (a *attempt) listenHost() string {
	if isLoopback(a.Address) {
		return a.Address
	}
	return ""
}

// reservePort binds a port without listening. The kernel then gives it to nobody
// who asks for a free one, while rank 0, which sets SO_REUSEADDR too, can bind it.
func reservePort(a *attempt) (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	a.held = append(a.held, os.NewFile(uintptr(fd), "reserved port"))
	// The option is set last: a bind that has it could be given a port that is reserved already.
	if err := unix.Bind(fd, &unix.SockaddrInet4{}); err != nil {
		return 0, err
	}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	address, err := unix.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return address.(*unix.SockaddrInet4).Port, nil
}
