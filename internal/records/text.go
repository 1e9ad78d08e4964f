package records

// startsPlainly tells by one byte that a line is not blank and has no byte-order mark.
func startsPlainly(line []byte) bool { return len(line) > 0 && line[0] > ' ' && line[0] < utf8Mark[0] }

func surveyText(lines *lineReader, limit int64, tally *Tally) error {
	for {
		block, err := lines.next(limit)
		if len(block) == 0 {
			return err
		}
		if lines.file.Format == formatJSONL && block[len(block)-1] != '\n' { // the last line, which comes alone
			if err := lines.file.checkLastLine(block, lines.offset); err != nil {
				return err
			}
		}
		var count int64
		for len(block) > 0 {
			var line []byte
			if line, block = cutLine(block); startsPlainly(line) || !isBlank(withoutMarks(line), 0) {
				count++
			}
		}
		tally[tallyRecords] += count
	}
}

func readText(lines *lineReader, limit int64, out *batcher) error {
	for {
		block, err := lines.next(limit)
		if len(block) == 0 {
			return err
		}
		for len(block) > 0 {
			var line []byte
			if line, block = cutLine(block); startsPlainly(line) {
				out.add(line)
			} else if line = withoutMarks(line); !isBlank(line, 0) {
				out.add(line)
			}
		}
		if err := out.flush(); err != nil {
			return err
		}
	}
}
