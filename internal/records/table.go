package records

import "bytes"

// followQuotes returns whether a line ends within quotes, and whether any opened on it.
func followQuotes(line []byte, delimiter byte, quoted bool) (endsQuoted, opened bool) {
	for at := 0; ; {
		i := bytes.IndexByte(line[at:], '"')
		if i < 0 {
			return quoted, opened
		}
		i += at
		switch at = i + 1; {
		case quoted && at < len(line) && line[at] == '"':
			at++
		case quoted:
			quoted = false
		case i == 0 || line[i-1] == delimiter:
			quoted, opened = true, true
		}
	}
}

// surveyTable counts rows twice over, as only the splits before can tell whether this one's first
// line starts a row or lies within quotes.
func surveyTable(lines *lineReader, limit int64, tally *Tally) error {
	delimiter := lines.file.Delimiter
	outcomes := [2][]int64{tally.outcome(false), tally.outcome(true)}
	outcomes[1][outcomeEndsQuoted] = 1
	for {
		block, err := lines.next(limit)
		if len(block) == 0 {
			return err
		}
		for len(block) > 0 {
			var line []byte
			line, block = cutLine(block)
			tally[tallyLines]++
			hasQuote := bytes.IndexByte(line, '"') >= 0
			for _, outcome := range outcomes {
				quoted := outcome[outcomeEndsQuoted] != 0
				if !quoted && !isBlank(line, delimiter) {
					outcome[outcomeRecords]++
				}
				if !hasQuote {
					continue
				}
				quoted, opened := followQuotes(line, delimiter, quoted)
				if outcome[outcomeEndsQuoted] = 0; quoted {
					outcome[outcomeEndsQuoted] = 1
				}
				if opened {
					outcome[outcomeOpenedOn] = tally[tallyLines]
				}
			}
		}
	}
}

// readTable reads the rows that start before limit, each to its end.
func readTable(lines *lineReader, limit int64, quoted bool, out *batcher) error {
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
			switch quoted, _ = followQuotes(line, delimiter, quoted); {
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

func (f *File) unclosedQuote(line int64) error {
	return f.flaw(`the quote that opens on line %d is never closed; if quotes mean nothing in this file, give the format "text"`, line)
}
