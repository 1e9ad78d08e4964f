package main

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
)

func (a *app) tensorsCommand() *cobra.Command {
	command := &cobra.Command{Use: "tensors", Short: "List a running job's tensors, and read their rows", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(a.listTensorsCommand(), a.readTensorCommand())
	return command
}

func (a *app) listTensorsCommand() *cobra.Command {
	command := &cobra.Command{Use: "list JOB", Short: "List a job's live tensors, oldest first", Args: takes(1, 1)}
	asJSON := jsonFlag(command)
	command.RunE = a.withJob(func(ctx context.Context, c cluster, j client.Job) error {
		tensors, err := c.AllTensors(ctx, j.ID)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.JSON(tensors)
		}
		a.Tensors(tensors)
		return nil
	})
	return command
}

func (a *app) readTensorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "read JOB NAME",
		Short:   "Print rows of a live tensor as JSON, or write them to a .npy file",
		Example: "  rankyard tensors read retriever words --rows 1,5,5\n  rankyard tensors read retriever words --out words.npy",
		Args:    takes(2, 2),
	}
	rows := command.Flags().String("rows", ":", "row numbers such as 1,5,5, or a range such as 10:20, which stops before 20")
	out := command.Flags().String("out", "", "write a .npy `FILE`, of any number of rows")
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, args []string) error {
		chosen, err := parseRows(*rows)
		if err != nil {
			return err
		}
		j, err := c.findJob(ctx, args[0])
		if err != nil {
			return err
		}
		if *out != "" {
			return c.saveRows(ctx, j.ID, args[1], chosen, *out)
		}
		response, err := c.RowsOf(ctx, j.ID, args[1], chosen)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(a.Out, response.Body)
		return err
	})
	return command
}

// parseRows reads --rows. As in Python, a range may lack either end.
func parseRows(text string) (rows client.ReadTensorRowsParams, err error) {
	number := func(field string) *int64 {
		n, failure := strconv.ParseInt(strings.TrimSpace(field), 10, 64)
		if failure != nil || n < 0 {
			err = fmt.Errorf("--rows takes row numbers such as 1,5,5, or a range such as 10:20, not %q", text)
		}
		return &n
	}
	start, stop, isRange := strings.Cut(text, ":")
	if !isRange {
		var ids []int64
		for field := range strings.SplitSeq(text, ",") {
			ids = append(ids, *number(field))
		}
		rows.IDs = &ids
		return rows, err
	}
	if rows.Start = new(int64); start != "" {
		rows.Start = number(start)
	}
	if stop != "" {
		rows.Stop = number(stop)
	}
	return rows, err
}
