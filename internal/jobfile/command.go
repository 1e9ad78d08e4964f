package jobfile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/mattn/go-shellwords"
)

// Operators, expansions, escapes, comments, several lines, or a leading assignment.
var shellSyntax = regexp.MustCompile("[|&;<>()$`*?\\[~#\\\\\n]|^\\w+=|^exec ")

// splitCommand reads a command given as one string. A plain one is run directly,
// so that the rank is the program itself and its script can be checked beforehand.
func splitCommand(text string) ([]string, error) {
	text = strings.TrimSpace(text)
	if shellSyntax.MatchString(text) {
		return []string{"sh", "-c", text}, nil
	}
	words, err := shellwords.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("a quote is not closed in %q", text)
	}
	return words, nil
}
