package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/job"
)

// unreachable says which nodes cannot reach which, and blames the one that is in most of those pairs.
func unreachable(attempt *job.Attempt) *job.Failure {
	const mostNamed = 6
	var pairs []string
	failure, involved := job.Failure{Kind: job.FailureUnreachable}, map[string]int{}
	for _, p := range attempt.Placements {
		for _, name := range slices.Sorted(maps.Keys(p.Report.Unreached)) {
			pairs = append(pairs, fmt.Sprintf("%s cannot reach %s (%s)", p.Node, name, p.Report.Unreached[name]))
			involved[p.Node] += 2
			involved[name] += 3 // a closed port is more common than a closed way out
		}
		if f := p.Report.Failure; f != nil && f.Kind == job.FailureUnreachable {
			failure.At = f.At
		}
	}
	if pairs == nil {
		return nil
	}
	for _, p := range attempt.Placements {
		if involved[p.Node] >= involved[failure.Node] {
			failure.Node = p.Node
		}
	}
	if len(pairs) > mostNamed {
		pairs = append(pairs[:mostNamed], fmt.Sprintf("and %d more pairs", len(pairs)-mostNamed))
	}
	failure.Message = strings.Join(pairs, "; ")
	return &failure
}
