package doctor

import (
	"context"
	"net"
	"os"
	"runtime"
	"time"
)

// Options say what jobs will be given.
type Options struct {
	Python      string // empty for the first on PATH
	DatabaseURL string // if set, it is tried directly
}

// Machine says whether this machine can run a cluster of its own, with its state in home.
func Machine(ctx context.Context, home string, options Options) Report {
	findings := []Finding{checkLoopback(), checkStorage(ctx, home, home)}
	if runtime.GOOS != "linux" {
		findings = append(findings, Nodes.found(Failed, "agents run only on Linux").remedy("use a cluster of Linux machines: rankyard login URL"))
	}
	if options.DatabaseURL != "" {
		findings = append(findings, checkDatabase(ctx, options.DatabaseURL))
	} else {
		findings = append(findings, checkPrivatePostgres(ctx))
	}
	python, facts := checkPython(ctx, options.Python)
	gpus, _ := checkGPUs(ctx, os.DirFS("/sys"), facts)
	return newReport(append(findings, python, gpus))
}

func checkLoopback() Finding {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		defer listener.Close()
		var conn net.Conn
		if conn, err = net.DialTimeout("tcp", listener.Addr().String(), 3*time.Second); err == nil {
			defer conn.Close()
			return Reachability.found(OK, "ports on 127.0.0.1 can be opened and reached")
		}
	}
	return Reachability.found(Failed, "%v", err).remedy("bring loopback up with sudo ip link set lo up, and let the firewall pass it")
}
