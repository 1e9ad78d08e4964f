// Command gorank estimates π by throwing darts on every rank, with Rankyard's Go SDK:
//
//	go build -o gorank ./examples/gorank
//	rankyard run --nnodes 2 --no-python ./gorank
//
// It shows a collective, metrics, the flag and a remote call.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/rankyard/rankyard/sdk/rank"
)

const (
	maxSteps     = 100
	dartsPerStep = 100_000
	tolerance    = 0.001
)

func main() {
	ctx := context.Background()
	session, err := rank.Connect(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(ctx, session), session.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, session *rank.Session) error {
	pi, ownHits, err := estimate(ctx, session)
	if err != nil {
		return err
	}
	fmt.Printf("rank %d of %d: pi is about %.2f\n", session.Rank(), session.WorldSize(), pi)
	return report(ctx, session, ownHits)
}

func estimate(ctx context.Context, session *rank.Session) (pi float64, ownHits int64, err error) {
	group, random := session.Group(), rand.New(rand.NewPCG(uint64(session.Rank()), 0))
	enough := group.Flag("enough")
	for step := int64(1); step <= maxSteps; step++ {
		for range dartsPerStep {
			if math.Hypot(random.Float64(), random.Float64()) < 1 {
				ownHits++
			}
		}
		totals := []int64{ownHits, step * dartsPerStep}
		if err := rank.AllReduce(ctx, group, totals, rank.Sum); err != nil {
			return 0, 0, err
		}
		pi = 4 * float64(totals[0]) / float64(totals[1])
		if err := session.Log(step, map[string]float64{"pi": pi}); err != nil {
			return 0, 0, err
		}
		// One rank decides, and all stop at the same step.
		if session.Rank() == 0 && math.Abs(pi-math.Pi) < tolerance {
			enough.Set(1)
		}
		if stop, err := enough.Poll(ctx); stop > 0 || err != nil {
			return pi, ownHits, err
		}
	}
	return pi, ownHits, nil
}

// report has rank 0 ask every rank for its share.
func report(ctx context.Context, session *rank.Session, ownHits int64) error {
	session.Handle("hits", func(context.Context, []byte) ([]byte, error) {
		return strconv.AppendInt(nil, ownHits, 10), nil
	})
	if err := session.Join(ctx, fmt.Sprint("thrower", session.Rank())); err != nil {
		return err
	}
	if session.Rank() == 0 {
		for _, worker := range session.Workers() {
			hits, err := session.Call(ctx, worker.Name, "hits", nil)
			if err != nil {
				return err
			}
			fmt.Printf("%s hit %s times\n", worker.Name, hits)
		}
	}
	return session.Shutdown(ctx)
}
