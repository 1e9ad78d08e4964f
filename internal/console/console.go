// Package console shows jobs, nodes and logs in a terminal. Results go to standard
// output; progress and notices go to standard error.
package console

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/rankyard/rankyard/internal/words"
)

// Console is a command's two output streams. Notices and logs may come from several goroutines.
type Console struct {
	Out, Err io.Writer

	mu      sync.Mutex // guards overlay, and orders writes
	overlay []string   // the unfinished lines that are drawn below all others
}

// IsTerminal reports whether w is one.
func IsTerminal(w any) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Notify tells the user something that is not the command's result.
func (c *Console) Notify(notice string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	overlay := c.overlay
	c.redraw(nil)
	fmt.Fprintln(c.Err, "rankyard: "+words.Printable(notice))
	c.redraw(overlay)
}

// redraw replaces the overlay. It wants mu held.
func (c *Console) redraw(overlay []string) {
	const eraseUpwards, wrappingOff, wrappingOn = "\x1b[A\r\x1b[K", "\x1b[?7l", "\x1b[?7h"
	text := strings.Repeat(eraseUpwards, len(c.overlay))
	if len(overlay) > 0 {
		text += wrappingOff + strings.Join(overlay, "\n") + wrappingOn + "\n"
	}
	if c.overlay = overlay; text != "" {
		fmt.Fprint(c.Err, text)
	}
}

// JSON prints a value for programs.
func (c *Console) JSON(value any) error {
	encoder := json.NewEncoder(c.Out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Table prints rows in aligned columns.
func (c *Console) Table(rows [][]string) {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(w, strings.Join(strings.Fields(words.Printable(cell)), " "), "\t")
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // a strings.Builder takes everything
	for line := range strings.Lines(table.String()) {
		fmt.Fprintln(c.Out, strings.TrimRight(line, " \n"))
	}
}
