package words

import (
	"regexp"
	"strings"
	"unicode"
)

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Printable keeps other people's text from commanding a terminal, or from turning the rest of its line around.
func Printable(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colour.ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		overrides := '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
		if overrides || unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
