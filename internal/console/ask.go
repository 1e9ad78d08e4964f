package console

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rankyard/rankyard/internal/words"
)

// CanAsk reports whether someone is there to see a question and answer it.
func (c *Console) CanAsk() bool { return IsTerminal(os.Stdin) && IsTerminal(c.Err) }

// Ask returns the line that the user types.
func (c *Console) Ask(ctx context.Context, question string) (string, error) {
	fmt.Fprint(c.Err, words.Printable(question), " ")
	typed := make(chan string, 1)
	go func() {
		defer close(typed)
		if line, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil {
			typed <- strings.TrimSpace(line)
		}
	}()
	select {
	case line, answered := <-typed:
		if answered {
			return line, nil
		}
		fmt.Fprintln(c.Err)
		return "", errors.New("there was no answer")
	case <-ctx.Done():
		fmt.Fprintln(c.Err)
		return "", ctx.Err()
	}
}
