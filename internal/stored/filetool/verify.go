package filetool

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rankyard/rankyard/internal/stored"
)

// State is what Verify has found a save to be.
type State string

// The states of a save.
const (
	Intact     State = "intact"
	Damaged    State = "damaged"
	Unreadable State = "unreadable" // for a reason that need not lie in its files
	Unfinished State = "unfinished" // it has no manifest
)

// Verdict is on one save.
type Verdict struct {
	ID       stored.ID `json:"id"`
	Path     string    `json:"path"`
	State    State     `json:"state"`
	Step     *int64    `json:"step"` // unknown without a good manifest
	Bytes    int64     `json:"bytes"`
	Problems []Problem `json:"problems"`
}

// Problem is what is wrong with one file.
type Problem struct {
	File    string `json:"file"`
	Message string `json:"message"`
}

// Verify reads every byte of each checkpoint at a path. Having none there is an error.
func Verify(ctx context.Context, at Path, watcher Watcher) ([]Verdict, error) {
	all, err := at.saves(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(all, stored.Found.Committed) {
		_, err := stored.Find(ctx, at.Places, at.ID) // which says why
		return nil, cmp.Or(err, fmt.Errorf("%s has only just been saved to; try again", at.Places[0].Location))
	}
	if at.ID != nil {
		all[0].Copies = inEveryPlace(all[0].Copies, at.Places)
	}
	advance, end := watcher.Begin(bytesToRead(all))
	defer end()
	var verdicts []Verdict
	for _, found := range all {
		verdict, err := verify(ctx, found, advance)
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

// inEveryPlace adds an empty copy for each place that has lost all of its own.
func inEveryPlace(copies []stored.Listed, places []stored.Place) []stored.Listed {
	for _, place := range places {
		if !slices.ContainsFunc(copies, func(c stored.Listed) bool { return c.Place.Node == place.Node }) {
			copies = append(copies, stored.Listed{Place: place})
		}
	}
	return copies
}

func bytesToRead(all []stored.Found) (total int64) {
	for _, found := range all {
		committed := found.Committed()
		for _, c := range found.Copies {
			for name, size := range c.Sizes {
				if committed && name != found.ID.ManifestName() {
					total += size
				}
			}
		}
	}
	return total
}

func verify(ctx context.Context, found stored.Found, advance func(int)) (Verdict, error) {
	verdict := Verdict{ID: found.ID, Path: found.Location().String(), State: Unfinished, Problems: []Problem{}}
	if !found.Committed() {
		return verdict, nil
	}
	m, flaws, err := found.Verify(ctx, advance)
	if err != nil || len(flaws) > 0 && found.Vanished(ctx) {
		return verdict, err
	}
	if verdict.State = Intact; m != nil {
		verdict.Step, verdict.Bytes = &m.Step, m.Bytes()
	}
	for _, flaw := range flaws {
		verdict.Problems = append(verdict.Problems, Problem{flaw.File, flaw.Err.Error()})
		if stored.IsDamage(flaw.Err) {
			verdict.State = Damaged
		} else if verdict.State == Intact {
			verdict.State = Unreadable
		}
	}
	return verdict, nil
}
