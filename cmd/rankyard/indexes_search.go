package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/arrayfile"
)

// More values than this cannot fit a request, however short they are.
const maxQueryValues = 1 << 19

var errTooManyQueries = errors.New("these are more queries than fit one request of 1 MiB; search for fewer at a time")

func (a *app) searchIndexCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "search JOB NAME",
		Short:   "Find the nearest vectors in the version that a running job is using",
		Example: "  rankyard indexes search retriever passages --vector 0.1,0.2\n  rankyard indexes search retriever passages --queries queries.npy -k 100 --json",
		Args:    takes(2, 2),
	}
	vector := command.Flags().String("vector", "", "one query, as numbers with commas between")
	file := command.Flags().String("queries", "", "a .npy `FILE` of floats, with a query in each row")
	k := command.Flags().IntP("k", "k", 10, "how many to find for each query")
	asJSON := jsonFlag(command)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		queries, err := chosenQueries(*vector, *file)
		if err != nil {
			return err
		}
		j, err := c.findJob(ctx, args[0])
		if err != nil {
			return err
		}
		hits, err := client.Decode[client.IndexHits](c.SearchIndex(ctx, j.ID, args[1], client.IndexQuery{Queries: queries, K: k}))
		switch {
		case client.StatusOf(err) == http.StatusRequestEntityTooLarge:
			return errTooManyQueries
		case err != nil:
			return err
		case *asJSON:
			return a.JSON(hits)
		}
		a.Hits(hits)
		return nil
	})
	return command
}

func chosenQueries(vector, file string) ([][]float32, error) {
	if (vector == "") == (file == "") {
		return nil, errors.New("give either --vector 0.1,0.2 or --queries FILE.npy")
	}
	if file != "" {
		return readQueries(file)
	}
	var query []float32
	for field := range strings.SplitSeq(vector, ",") {
		value, err := strconv.ParseFloat(strings.TrimSpace(field), 32)
		if err != nil || !isFinite(float32(value)) {
			return nil, fmt.Errorf("--vector takes finite numbers such as 0.1,0.2, not %q", field)
		}
		query = append(query, float32(value))
	}
	return [][]float32{query}, nil
}

// readQueries takes a matrix, or one vector.
func readQueries(name string) ([][]float32, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	array, err := arrayfile.Open(file, info.Size(), "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	shape := array.Shape
	if len(shape) == 1 {
		shape = []int64{1, shape[0]}
	}
	if len(shape) != 2 || shape[1] == 0 || !arrayfile.Lossless(array.Type, "float64") {
		return nil, fmt.Errorf("%s should hold floats with a query in each row, not %s", name, array.Array)
	}
	if shape[0] > maxQueryValues/shape[1] {
		return nil, errTooManyQueries
	}
	data, values := make([]byte, 8*shape[0]*shape[1]), make([]float32, shape[0]*shape[1])
	if err := array.ReadRows(data, 0, array.Shape[0], "float64"); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i := range values {
		if values[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))); !isFinite(values[i]) {
			return nil, fmt.Errorf("%s: query %d has the value %v", name, int64(i)/shape[1], values[i])
		}
	}
	return slices.AppendSeq([][]float32{}, slices.Chunk(values, int(shape[1]))), nil
}

func isFinite(value float32) bool { return math.Abs(float64(value)) <= math.MaxFloat32 }
