package records

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// delimiters are those that a header can show, the likeliest first.
const delimiters = ",;\t|"

// headerLimit keeps a quote that never closes from drawing a whole file into memory.
const headerLimit = 16 << 20

// excelSeparator is the first line with which a file tells Excel its delimiter.
var excelSeparator = regexp.MustCompile(`^"?(?i:sep)=([[:punct:]\t ])"?[,;\t]*$`)

// readHeader finds a table's delimiter and header, and where its rows start.
func (f *File) readHeader(lines *lineReader) error {
	var header []byte
	for firstLine := int64(0); ; {
		block, err := lines.nextLine()
		switch {
		case err != nil:
			return err
		case len(header) > headerLimit, len(block) == 0 && len(header) > 0:
			return f.unclosedQuote(firstLine)
		case len(block) == 0:
			f.Empty, f.PreambleBytes = true, lines.offset
			return nil
		}
		f.PreambleLines++
		line, _ := cutLine(block)
		continues := len(header) > 0
		if !continues {
			line = withoutMarks(line)
			if named := excelSeparator.FindSubmatch(line); named != nil {
				f.Delimiter = named[1][0]
				continue
			}
			if isBlank(bytes.Trim(line, delimiters), 0) { // as a spreadsheet saves an empty row
				continue
			}
			firstLine = f.PreambleLines
		}
		header = append(header, line...)
		if endsQuoted(line, f.delimiterCandidates(), continues) {
			header = append(header, '\n')
			continue
		}
		if f.Delimiter == 0 {
			f.Delimiter = sniffDelimiter(header, f.Format)
		}
		f.Header, f.PreambleBytes = header, lines.offset
		return f.checkHeaderQuotes(firstLine)
	}
}

// checkHeaderQuotes keeps an unclosed quote from drawing rows into the header.
func (f *File) checkHeaderQuotes(firstLine int64) error {
	var quotes quoting
	var openedOn int64
	for i, line := range bytes.Split(f.Header, []byte("\n")) {
		if quotes = followQuotes(line, f.Delimiter, quotes.endsQuoted); quotes.opened {
			openedOn = firstLine + int64(i)
		}
		if quotes.stray {
			return f.strayQuote(openedOn, firstLine+int64(i))
		}
	}
	return nil
}

func (f *File) delimiterCandidates() string {
	if f.Delimiter != 0 {
		return string(f.Delimiter)
	}
	return delimiters
}

// scanRow visits the bytes of a row's fields and the delimiters between them, without the quoting,
// until visit returns false. It reports whether it stopped within quotes.
func scanRow(row []byte, delimiters string, quoted bool, visit func(at int, quoted bool) bool) bool {
	for at := 0; at < len(row); at++ {
		if row[at] == '"' {
			switch {
			case quoted && at+1 < len(row) && row[at+1] == '"':
				at++
			case quoted || slices.ContainsFunc([]byte(delimiters), func(d byte) bool { return startsField(row[:at], d) }):
				quoted = !quoted
				continue
			}
		}
		if !visit(at, quoted) {
			break
		}
	}
	return quoted
}

func endsQuoted(line []byte, delimiters string, quoted bool) bool {
	return scanRow(line, delimiters, quoted, func(int, bool) bool { return true })
}

func sniffDelimiter(header []byte, format string) byte {
	var counts [256]int
	scanRow(header, delimiters, false, func(at int, quoted bool) bool {
		if !quoted {
			counts[header[at]]++
		}
		return true
	})
	best := delimiters[0]
	if format == formatTSV {
		if best = '\t'; counts[best] > 0 {
			return best
		}
	}
	for _, candidate := range []byte(delimiters) {
		if counts[candidate] > counts[best] {
			best = candidate
		}
	}
	return best
}

// fieldsOf returns a header's names, without quotes or the space around them.
func fieldsOf(header []byte, delimiter byte) []string {
	var fields []string
	var field []byte
	scanRow(header, string(delimiter), false, func(at int, quoted bool) bool {
		if quoted || header[at] != delimiter {
			field = append(field, header[at])
		} else {
			fields, field = append(fields, strings.TrimSpace(string(field))), field[:0]
		}
		return true
	})
	return append(fields, strings.TrimSpace(string(field)))
}

// refuseTitle stops a title or a comment from passing for the header, and the header for a record.
// It looks for a header with one name above a row with several.
func (f *File) refuseTitle(lines *lineReader) error {
	const rowsToLookAt = 10
	isTitle := len(namesIn(f.Header, f.Delimiter)) == 1 && f.Header[0] != f.Delimiter
	for i, quoted := 0, false; isTitle && i < rowsToLookAt; i++ {
		block, err := lines.nextLine()
		if len(block) == 0 {
			return err
		}
		line, _ := cutLine(block)
		delimiter := f.Delimiter
		if f.Header[0] == '#' {
			delimiter = sniffDelimiter(line, f.Format)
		}
		if names := namesIn(line, delimiter); !quoted && len(names) > 1 {
			return f.flaw("line %d has one name and line %d has %d fields; remove what stands above the header, or give the format %q if the former is the header",
				f.PreambleLines, f.PreambleLines+int64(i)+1, len(names), f.Format)
		}
		quoted = followQuotes(line, f.Delimiter, quoted).endsQuoted
	}
	return nil
}

func namesIn(row []byte, delimiter byte) []string {
	return slices.DeleteFunc(fieldsOf(row, delimiter), func(field string) bool { return field == "" })
}

// usesLoneCR tells a classic Mac file from one with a stray carriage return within a line.
func usesLoneCR(head []byte, format string) bool {
	head = bytes.TrimLeft(head, "\r")
	if isTable(format) { // where cells may hold line feeds all the same
		scanRow(head, delimiters, false, func(at int, quoted bool) bool {
			if quoted || head[at] != '\r' && head[at] != '\n' {
				return true
			}
			head = head[at:]
			return false
		})
		rest := bytes.TrimLeft(head, "\r")
		return len(rest) < len(head) && !bytes.HasPrefix(rest, []byte("\n"))
	}
	return bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(bytes.TrimRight(head, "\r"), '\r') >= 0
}
