// Package doctor finds what would keep a machine or a cluster from training, and says what to do about it.
package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/words"
)

// Check names what was looked at.
type Check string

// The checks.
const (
	Server       Check = "server"
	Database     Check = "database"
	Nodes        Check = "nodes"
	Clocks       Check = "clocks"
	Reachability Check = "reachability"
	Storage      Check = "storage"
	Python       Check = "python"
	GPUs         Check = "gpus"
)

var reportOrder = []Check{Server, Database, Nodes, Clocks, Reachability, Storage, Python, GPUs}

// Status is a finding's verdict.
type Status string

// The verdicts.
const (
	OK      Status = "ok"
	Skipped Status = "skipped"
	Warning Status = "warning" // jobs run, but perhaps not as meant
	Failed  Status = "failed"
)

// Finding is one result of a check. All but OK come with a remedy.
type Finding struct {
	Check  Check    `json:"check"`
	Status Status   `json:"status"`
	Nodes  []string `json:"nodes,omitempty"`
	Detail string   `json:"detail"`
	Remedy string   `json:"remedy,omitempty"`
}

func (c Check) found(status Status, format string, args ...any) Finding {
	return Finding{Check: c, Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (f Finding) remedy(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}

func (f Finding) on(nodes ...string) Finding {
	f.Nodes = nodes
	return f
}

// Report is all that was found.
type Report struct {
	Healthy  bool      `json:"healthy"` // nothing has failed
	Findings []Finding `json:"findings"`
}

// newReport orders the findings, and says once what is true of many nodes.
func newReport(findings []Finding) Report {
	type sameness struct {
		check          Check
		detail, remedy string
	}
	report, first := Report{Healthy: true}, map[sameness]int{}
	for _, f := range findings {
		report.Healthy = report.Healthy && f.Status != Failed
		key := sameness{f.Check, f.Detail, f.Remedy}
		if at, seen := first[key]; seen {
			report.Findings[at].Nodes = slices.Concat(report.Findings[at].Nodes, f.Nodes)
		} else {
			first[key], report.Findings = len(report.Findings), append(report.Findings, f)
		}
	}
	for _, f := range report.Findings {
		slices.Sort(f.Nodes)
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(reportOrder, a.Check), slices.Index(reportOrder, b.Check))
	})
	return report
}

// Print writes the report for people.
func (r Report) Print(w io.Writer) {
	const margin = "\n                       "
	for _, f := range r.Findings {
		status, text := string(f.Status), f.Detail
		if f.Status == Failed {
			status = "FAILED"
		}
		if len(f.Nodes) > 0 {
			text = words.List(f.Nodes) + ": " + text
		}
		if f.Remedy != "" {
			text += "\n-> " + f.Remedy
		}
		lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
		for i := range lines {
			lines[i] = words.Printable(lines[i])
		}
		fmt.Fprintf(w, "%-7s  %-12s  %s\n", status, f.Check, strings.Join(lines, margin))
	}
}
