package jobfile

import (
	"regexp"
	"strings"
)

var (
	blankOrComment = regexp.MustCompile(`^[ \t]*(#.*)?(\n|$)`)
	assignment     = regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(=?)`)
	quotedValue    = regexp.MustCompile(`(?s)^[ \t]*(?:'([^']*)'|"((?:[^"\\]|\\.)*)")`)
	comment        = regexp.MustCompile(`[ \t]#.*`)
	escapes        = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\$`, `$`, `\\`, `\`)
)

// Variables reads a .env file as the arguments of --env: KEY=VALUE, or KEY alone. Nothing is expanded,
// since a secret may hold a $, and errors never quote a value.
func Variables(data []byte) (pairs []string, err error) {
	data, err = plainText(data)
	if err != nil {
		return nil, err
	}
	whole := string(data)
	for rest := whole; rest != ""; {
		if skipped := blankOrComment.FindString(rest); skipped != "" {
			rest = rest[len(skipped):]
			continue
		}
		line := 1 + strings.Count(whole[:len(whole)-len(rest)], "\n")
		start := assignment.FindStringSubmatch(rest)
		if start == nil {
			return nil, errorAt(line, "must be KEY=VALUE")
		}
		pair := start[1] + start[2]
		if rest = rest[len(start[0]):]; start[2] != "" {
			var value string
			var closed bool
			if value, rest, closed = cutValue(rest); !closed {
				return nil, errorAt(line, "the quote in the value of %s is not closed", start[1])
			}
			pair += value
		}
		if !blankOrComment.MatchString(rest) {
			return nil, errorAt(line, "must be KEY=VALUE, with any quotes around the whole value")
		}
		pairs = append(pairs, pair)
	}
	return pairs, nil
}

func cutValue(text string) (value, rest string, closed bool) {
	if quoted := quotedValue.FindStringSubmatch(text); quoted != nil {
		return quoted[1] + escapes.Replace(quoted[2]), text[len(quoted[0]):], true
	}
	value, _, _ = strings.Cut(text, "\n")
	rest = text[len(value):]
	value = strings.TrimSpace(comment.ReplaceAllString(value, ""))
	return value, rest, !strings.HasPrefix(value, `"`) && !strings.HasPrefix(value, "'")
}
