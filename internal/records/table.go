package records

import (
	"bytes"
	"slices"
)

// quoting is what the quotes on one line do.
type quoting struct {
	endsQuoted bool
	opened     bool // some quote opened on it
	stray      bool // a closing quote does not end its field, so it may be another field's opening one
}

// followQuotes stops at a stray quote.
func followQuotes(line []byte, delimiter byte, quoted bool) quoting {
	for at, opened := 0, false; ; {
		i := bytes.IndexByte(line[at:], '"')
		if i < 0 {
			return quoting{endsQuoted: quoted, opened: opened}
		}
		i += at
		switch at = i + 1; {
		case !quoted:
			if startsField(line[:i], delimiter) {
				quoted, opened = true, true
			}
		case at < len(line) && line[at] == '"':
			at++
		case endsField(line[at:], delimiter):
			quoted = false
		default:
			return quoting{opened: opened, stray: true}
		}
	}
}

// startsField and endsField allow spaces between a quote and the delimiter.
func startsField(before []byte, delimiter byte) bool {
	at := len(before) - 1
	for at >= 0 && before[at] != delimiter && before[at] == ' ' {
		at--
	}
	return at < 0 || before[at] == delimiter
}

func endsField(after []byte, delimiter byte) bool {
	at := 0
	for at < len(after) && after[at] != delimiter && after[at] == ' ' {
		at++
	}
	return at == len(after) || after[at] == delimiter
}

// afterJoint returns what is left of a row's first line that has a byte-order mark, as where files
// were joined: nothing, if it is the next file's header.
func afterJoint(line, header []byte, delimiter byte) []byte {
	bare := withoutMarks(line)
	if slices.Equal(fieldsOf(bare, delimiter), fieldsOf(header, delimiter)) {
		return nil
	}
	return bare
}

// surveyTable counts rows twice over, as only the splits before can tell whether this one's first
// line starts a row or lies within quotes. For the same reason, a stray quote is left to Resolve.
func surveyTable(lines *lineReader, limit int64, header []byte, tally *Tally) error {
	delimiter := lines.file.Delimiter
	outcomes := [2][]int64{tally.outcome(false), tally.outcome(true)}
	outcomes[1][outcomeEndsQuoted] = 1
	for {
		block, err := lines.next(limit)
		if len(block) == 0 {
			return err
		}
		for len(block) > 0 {
			var whole []byte
			whole, block = cutLine(block)
			tally[tallyLines]++
			hasQuote := bytes.IndexByte(whole, '"') >= 0
			for _, outcome := range outcomes {
				if outcome[outcomeStrayOn] > 0 {
					continue
				}
				line, quoted := whole, outcome[outcomeEndsQuoted] != 0
				if !quoted && isMarked(line) {
					line = afterJoint(line, header, delimiter)
				}
				if !quoted && !isBlank(line, delimiter) {
					outcome[outcomeRecords]++
				}
				if !hasQuote {
					continue
				}
				quotes := followQuotes(line, delimiter, quoted)
				if outcome[outcomeEndsQuoted] = 0; quotes.endsQuoted {
					outcome[outcomeEndsQuoted] = 1
				}
				if quotes.opened {
					outcome[outcomeOpenedOn] = tally[tallyLines]
				}
				if quotes.stray {
					outcome[outcomeStrayOn] = tally[tallyLines]
				}
			}
		}
	}
}

// readTable reads the rows that start before limit, each to its end.
func readTable(lines *lineReader, limit int64, header []byte, quoted bool, out *batcher) error {
	delimiter := lines.file.Delimiter
	inherited := quoted // the row belongs to an earlier split
	var joined []byte   // this batch's rows of several lines
	rowStart := 0
	for {
		block, err := lines.next(limit)
		if len(block) == 0 && err == nil && quoted && !inherited {
			block, err = lines.nextLine()
		}
		if len(block) == 0 {
			return err
		}
		for len(block) > 0 {
			var line []byte
			line, block = cutLine(block)
			continues := quoted
			if !continues && isMarked(line) {
				line = afterJoint(line, header, delimiter)
			}
			switch quoted = followQuotes(line, delimiter, quoted).endsQuoted; {
			case inherited:
				inherited = quoted
			case quoted:
				joined = append(append(joined, line...), '\n')
			case continues:
				joined = append(joined, line...)
				out.add(joined[rowStart:len(joined):len(joined)])
				rowStart = len(joined)
			case !isBlank(line, delimiter):
				out.add(line)
			}
		}
		if err := out.flush(); err != nil {
			return err
		}
		if rowStart > 0 {
			joined, rowStart = append(joined[:0], joined[rowStart:]...), 0
		}
	}
}

const quotesAdvice = `if quotes mean nothing in this file, give the format "text"`

func (f *File) unclosedQuote(line int64) error {
	return f.flaw("the quote that opens on line %d is never closed; %s", line, quotesAdvice)
}

func (f *File) strayQuote(openedOn, line int64) error {
	return f.flaw("the quote that opens on line %d is not closed at a field's end: text follows the next one, on line %d; close it, or double a quote within a field; %s",
		openedOn, line, quotesAdvice)
}
