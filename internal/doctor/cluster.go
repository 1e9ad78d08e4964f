package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/target"
	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/internal/version"
	"github.com/rankyard/rankyard/internal/words"
)

// Cluster is one to examine.
type Cluster struct {
	Options
	target.Target
	API      *client.Client
	Template job.Spec // the variables of the doctor's job, and in On the only nodes to look at
	Notify   func(string)
}

// Examine asks the server, and then has a job look at each node that can take one now.
func (c Cluster) Examine(ctx context.Context) Report {
	var findings []Finding
	if c.DatabaseURL != "" {
		findings = append(findings, checkDatabase(ctx, c.DatabaseURL))
	}
	asking, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	nodes, err := c.API.AllNodes(asking) // first, so that the clocks are read over a connection that is open
	if err != nil {
		return newReport(append(findings, c.explain(err)))
	}
	asked := time.Now()
	described, err := client.Decode[client.Cluster](c.API.GetCluster(asking))
	if err != nil {
		return newReport(append(findings, c.explain(err)))
	}
	answered := time.Now()
	serverClock := offsetOf(described.Time, asked, answered)
	findings = append(findings, c.checkReplicas(asking)...)
	findings = append(findings, Database.found(OK, "the server reaches Postgres %s", described.DatabaseVersion),
		offset{}.from(serverClock).judge("this machine's"),
		offsetOf(described.DatabaseTime, asked, answered).from(serverClock).judge("the database's"))

	free, ofNodes := judgeNodes(nodes, c.Template.On, described.Version)
	findings = append(findings, ofNodes...)
	if len(free) > 0 {
		findings = append(findings, c.examineNodes(ctx, free, described.Storage, serverClock)...)
	}
	return newReport(findings)
}

// explain finds the remedy for a request that has failed.
func (c Cluster) explain(err error) Finding {
	failed := Server.found(Failed, "%v", err)
	switch status := client.StatusOf(err); {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return failed.remedy("ask an admin for a user token, and run: rankyard login %s", c.URL)
	case status == http.StatusServiceUnavailable:
		return Database.found(Failed, "%v", err).
			remedy("start Postgres; to learn what is wrong, run on the server's machine: rankyard doctor --database-url URL")
	case errors.Is(err, trust.ErrUntrusted):
		return failed.remedy("take the URL and the fingerprint from the server's log, and run: rankyard login URL --fingerprint FINGERPRINT")
	case c.Local:
		return failed.remedy("start it again with: rankyard up")
	case errors.Is(err, client.ErrUnreachable):
		return failed.remedy("check the URL, that the server runs (systemctl status rankyard-server), that its --listen is not loopback, and the firewall")
	}
	return failed.remedy("check that %s is a Rankyard server of this release, and any proxy before it", c.URL)
}

// checkReplicas asks each one, since other commands pass over those that are down without a word.
func (c Cluster) checkReplicas(ctx context.Context) (findings []Finding) {
	for _, url := range c.URLs {
		var described client.Cluster
		replica, err := client.ConnectTo([]string{url}, c.Token, c.Fingerprint)
		if err == nil {
			described, err = client.Decode[client.Cluster](replica.GetCluster(ctx))
		}
		switch {
		case err != nil:
			findings = append(findings, c.explain(fmt.Errorf("the replica %s: %w", url, err)))
		case described.Version != version.String():
			findings = append(findings, Server.found(Warning, "%s runs %s, and this program is %s", url, described.Version, version.String()).
				remedy("upgrade the older one"))
		default:
			findings = append(findings, Server.found(OK, "%s runs %s, and takes the token", url, described.Version))
		}
	}
	return findings
}

// judgeNodes also returns those that a job can have without waiting, and without taking a GPU.
func judgeNodes(all []client.Node, only []string, serverVersion string) (free []client.Node, findings []Finding) {
	const lookThere = "run there: rankyard --local doctor"
	if len(all) == 0 {
		return nil, []Finding{Nodes.found(Failed, "the cluster has no nodes").remedy("rankyard nodes add prints the command that makes one")}
	}
	for _, name := range only {
		if !slices.ContainsFunc(all, func(n client.Node) bool { return n.Name == name }) {
			findings = append(findings, Nodes.found(Failed, "no such node").remedy("rankyard nodes lists them").on(name))
		}
	}
	for _, n := range all {
		var f Finding
		switch {
		case len(only) > 0 && !slices.Contains(only, n.Name):
			continue
		case n.State != client.NodeStateReady:
			f = Nodes.found(Failed, "%s", n.State).
				remedy("look at the agent (systemctl status rankyard-agent); if the machine is gone for good: rankyard nodes remove NAME")
		case n.Restriction != nil:
			f = Nodes.found(Warning, "%s, so not examined", strings.TrimSuffix(string(n.Restriction.Kind)+": "+n.Restriction.Reason, ": ")).
				remedy("rankyard nodes uncordon NAME; or %s", lookThere)
		case len(n.GPUs) == 0 && n.FreeSlots == 0:
			f = Nodes.found(Skipped, "busy, so not examined").remedy("ask again when a slot is free; or %s", lookThere)
		default:
			f, free = Nodes.found(OK, "ready"), append(free, n)
		}
		findings = append(findings, f.on(n.Name))
		if n.State == client.NodeStateReady && n.Version != serverVersion {
			findings = append(findings, Nodes.found(Warning, "the agent is %s, and the server %s", n.Version, serverVersion).
				remedy("upgrade the older one; jobs run on meanwhile").on(n.Name))
		}
	}
	return free, findings
}

// judgeNotes adds to the nodes' own findings what only a comparison shows.
func judgeNotes(nodes []client.Node, heard map[string]hearing, serverClock offset) (findings []Finding) {
	torches := map[string][]string{}
	for _, n := range nodes {
		h, ok := heard[n.Name]
		if !ok {
			continue
		}
		own := append(slices.Clone(h.Findings), h.clock.from(serverClock).judge("the node's"))
		if h.Findings != nil && h.GPUs < len(n.GPUs) {
			own = append(own, GPUs.found(Failed, "the agent offers %s, but nvidia-smi now lists %d", words.Count(len(n.GPUs), "GPU"), h.GPUs).
				remedy("look for Xid errors with sudo dmesg; reboot, or restart the agent to go on with fewer"))
		} else if h.GPUs > 0 && len(n.GPUs) == 0 {
			own = append(own, GPUs.found(Warning, "the agent offers no GPU, but nvidia-smi lists %d", h.GPUs).
				remedy("restart the agent, without CUDA_VISIBLE_DEVICES"))
		}
		for _, f := range own {
			findings = append(findings, f.on(n.Name))
		}
		if release, _, _ := strings.Cut(h.Torch, "+"); release != "" {
			torches[release] = append(torches[release], n.Name)
		}
	}
	if len(torches) > 1 {
		var groups []string
		for _, release := range slices.Sorted(maps.Keys(torches)) {
			groups = append(groups, release+" on "+words.List(torches[release]))
		}
		findings = append(findings, Python.found(Warning, "PyTorch differs: %s", strings.Join(groups, "; ")).
			remedy("install one release on all nodes that share jobs"))
	}
	return findings
}
