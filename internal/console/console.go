// Package console shows jobs, nodes and logs in a terminal. Results go to standard
// output; progress and notices go to standard error.
package console

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"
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
	fmt.Fprintln(c.Err, "rankyard: "+printable(notice))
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
			fmt.Fprint(w, strings.Join(strings.Fields(printable(cell)), " "), "\t")
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // a strings.Builder takes everything
	for line := range strings.Lines(table.String()) {
		fmt.Fprintln(c.Out, strings.TrimRight(line, " \n"))
	}
}

// printable keeps other people's text from commanding the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, colour.ReplaceAllString(text, ""))
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
