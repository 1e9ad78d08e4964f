//go:build linux

package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// table prints Markdown, a row at a time, so that a run that fails leaves what it has measured.
type table struct{ out io.Writer }

func newTable(out io.Writer, columns ...string) table {
	t := table{out}
	fmt.Fprintln(out)
	t.row(columns...)
	fmt.Fprintln(out, strings.Repeat("|---", len(columns))+"|")
	return t
}

func (t table) row(cells ...string) { fmt.Fprintf(t.out, "| %s |\n", strings.Join(cells, " | ")) }

func verdict(target string, met bool) string {
	if met {
		return target
	}
	return target + ", **missed**"
}

func whole(n int) string { return humanize.Comma(int64(n)) }

func span(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.0f ms", 1000*d.Seconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}
