package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/store"
)

func (s *server) JoinNode(ctx context.Context, request openapi.JoinNodeRequestObject) (openapi.JoinNodeResponseObject, error) {
	name := request.Body.Node
	noteTarget(ctx, name)
	err := s.Store.JoinNode(ctx, name, request.Body.Secret)
	switch {
	case errors.Is(err, store.ErrConflict):
		err = problemf(http.StatusConflict, "node",
			"another agent has joined as %s; give this one its own --name, or if that one is gone, have an admin run: rankyard nodes remove %[1]s", name)
	case errors.Is(err, store.ErrRemoved):
		err = problemf(http.StatusGone, "secret", "%s has been removed from the cluster", name)
	}
	return openapi.JoinNode204Response{}, err
}

func (s *server) RemoveNode(ctx context.Context, request openapi.RemoveNodeRequestObject) (openapi.RemoveNodeResponseObject, error) {
	err := s.Store.RemoveNode(ctx, request.Name, valueOr(request.Params.Force, false))
	return openapi.RemoveNode204Response{}, missing(err, "name", "node", request.Name)
}

func (s *server) LeaveCluster(ctx context.Context, _ openapi.LeaveClusterRequestObject) (openapi.LeaveClusterResponseObject, error) {
	name := callerOf(ctx).Name
	return openapi.LeaveCluster204Response{}, missing(s.Store.RemoveNode(ctx, name, true), "", "node", name)
}

func (s *server) DrainOwnNode(ctx context.Context, request openapi.DrainOwnNodeRequestObject) (openapi.DrainOwnNodeResponseObject, error) {
	_, err := s.restrict(ctx, callerOf(ctx).Name, restriction(ctx, node.Draining, request.Params.Reason))
	return openapi.DrainOwnNode204Response{}, err
}

func (s *server) HandOverOwnNode(ctx context.Context, _ openapi.HandOverOwnNodeRequestObject) (openapi.HandOverOwnNodeResponseObject, error) {
	n, err := s.node(ctx, callerOf(ctx).Name)
	if err != nil {
		return nil, err
	}
	awaited, err := s.Store.OrderSavesAwayFrom(ctx, n.Name, n.OnlyCopies)
	jobs := append(append([]string{}, n.Jobs...), awaited...)
	slices.Sort(jobs)
	return openapi.HandOverOwnNode200JSONResponse{Jobs: slices.Compact(jobs)}, err
}

// What uname -m calls the machines that agents run on.
var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

func (s *server) DownloadProgram(ctx context.Context, request openapi.DownloadProgramRequestObject) (openapi.DownloadProgramResponseObject, error) {
	if runtime.GOOS != "linux" || architectures[request.Machine] != runtime.GOARCH {
		return nil, problemf(http.StatusNotFound, "machine", "the server has only its own program, for %s on %s; install Rankyard on the node", runtime.GOOS, runtime.GOARCH)
	}
	return direct(func(w http.ResponseWriter) error {
		program, err := os.Open("/proc/self/exe") // this very build, even if the file has been replaced
		if err != nil {
			return err
		}
		defer program.Close()
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, exchangeOf(ctx).request, "", time.Time{}, program)
		return nil
	}), nil
}

// joinCommand returns what makes a node of a machine that has a shell and curl.
func (s *server) joinCommand(e *exchange, servers []string, token string) string {
	if len(servers) == 0 {
		servers = []string{s.urlForNodes(e)}
	}
	pin, fingerprint := "", ""
	if s.Fingerprint != "" && strings.HasPrefix(servers[0], "https:") {
		pin, fingerprint = " -k --pinnedpubkey "+s.Fingerprint.ForCurl(), " --fingerprint "+string(s.Fingerprint)
	}
	const program = "~/.rankyard/bin/rankyard"
	fetches := make([]string, len(servers))
	for i, server := range servers { // beside the old file, since that may be running
		fetches[i] = fmt.Sprintf(`curl -fsSg%s --connect-timeout 5 -H 'Authorization: Bearer %s' --create-dirs -o %s.new '%s/agent/v1/programs/'$(uname -m)`,
			pin, token, program, server)
	}
	return fmt.Sprintf(`%s && chmod +x %s.new && mv %[2]s.new %[2]s && RANKYARD_TOKEN=%s %[2]s agent --server '%[4]s'%s`,
		strings.Join(fetches, " || "), program, token, strings.Join(servers, ","), fingerprint)
}

// urlForNodes is the URL that the caller has used, unless only this machine can, and there is another.
func (s *server) urlForNodes(e *exchange) string {
	scheme, host := "http://", e.request.Host
	if e.encrypted() {
		scheme = "https://"
	}
	if name, _, _ := net.SplitHostPort(host); s.Address != nil && s.Address.IP.IsUnspecified() && (name == "localhost" || net.ParseIP(name).IsLoopback()) {
		assigned, _ := net.InterfaceAddrs()
		for _, address := range assigned {
			if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
				return scheme + net.JoinHostPort(network.IP.String(), strconv.Itoa(s.Address.Port))
			}
		}
	}
	return scheme + host
}
