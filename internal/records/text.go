package records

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
			if line, block = cutLine(block); !isBlank(withoutMarks(line), 0) {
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
			line, block = cutLine(block)
			if line = withoutMarks(line); !isBlank(line, 0) {
				out.add(line)
			}
		}
		if err := out.flush(); err != nil {
			return err
		}
	}
}
