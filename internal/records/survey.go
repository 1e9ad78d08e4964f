package records

import (
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// Tally is what a survey of one split found. That of a split not surveyed is all zero,
// so the nodes' tallies can be added up.
type Tally [tallyOutcomes + 2*outcomeSize]int64

const (
	tallySurveys = iota
	tallyChecksum
	tallyLines
	tallyOutcomes // one for a split that starts outside quotes, and one for within
	tallyRecords  = tallyOutcomes + outcomeRecords
)

const (
	outcomeRecords = iota
	outcomeEndsQuoted
	outcomeOpenedOn // the split's last line on which a quote opened, from 1
	outcomeStrayOn  // the line with a stray quote, at which counting stopped
	outcomeSize
)

func (t *Tally) outcome(startsQuoted bool) []int64 {
	if startsQuoted {
		return t[tallyOutcomes+outcomeSize:]
	}
	return t[tallyOutcomes:][:outcomeSize]
}

// Survey is the first pass over a split: it counts the records and sums the bytes.
func (n Node) Survey(ctx context.Context, plan *Plan, split int) (Tally, error) {
	s, err := n.openSplit(ctx, plan, split)
	if err != nil {
		return Tally{}, err
	}
	defer s.close()
	tally := Tally{tallySurveys: 1}
	switch family(s.file.Format) {
	case formatParquet:
		err = surveyParquet(s, &tally)
	case formatBinary:
		err = surveyBinary(s.file, s.bytes(), plan.Options.RecordBytes, &tally)
	case formatCSV:
		err = s.withLines(true, func(lines *lineReader) error { return surveyTable(lines, s.limit, plan.Header, &tally) })
	default:
		err = s.withLines(plan.Options.Format != formatText, func(lines *lineReader) error { return surveyText(lines, s.limit, &tally) })
	}
	if err != nil {
		return Tally{}, err
	}
	tally[tallyChecksum] = int64(s.stream.checksum)
	return tally, nil
}

// Resolve takes each split's tally, and readies the plan for reading.
func (p *Plan) Resolve(tallies []Tally) error {
	if len(tallies) != len(p.Splits) {
		return fmt.Errorf("there are %d tallies for %d splits", len(tallies), len(p.Splits))
	}
	var quoted bool
	var lines, openedOn int64
	for i := range p.Splits {
		split, tally := &p.Splits[i], &tallies[i]
		file := &p.Files[split.File]
		if tally[tallySurveys] != 1 {
			return fmt.Errorf("a part of %s was surveyed %d times", file.Name, tally[tallySurveys])
		}
		if split.Offset == 0 {
			lines = file.PreambleLines
		}
		outcome := tally.outcome(quoted)
		split.Records, split.Checksum, split.Quoted = outcome[outcomeRecords], uint32(tally[tallyChecksum]), quoted
		if line := outcome[outcomeOpenedOn]; line > 0 {
			openedOn = lines + line
		}
		if line := outcome[outcomeStrayOn]; line > 0 {
			return file.strayQuote(openedOn, lines+line)
		}
		quoted, lines = outcome[outcomeEndsQuoted] != 0, lines+tally[tallyLines]
		if quoted && split.Offset+split.Bytes == file.Bytes {
			return file.unclosedQuote(openedOn)
		}
	}
	return nil
}

// Fingerprints returns, after Resolve, a hash for each file of its content and how it is read.
// Of Parquet's columns it covers the chosen ones.
func (p *Plan) Fingerprints() []uint64 {
	fingerprints := make([]uint64, len(p.Files))
	splits := p.Splits
	for i, file := range p.Files {
		hash := xxhash.New()
		fmt.Fprintf(hash, "%s %d %q %t %d %d", family(file.Format), p.Options.RecordBytes, p.Options.Columns, p.Options.Native, file.Bytes, file.Sample)
		for ; len(splits) > 0 && splits[0].File == i; splits = splits[1:] {
			fmt.Fprintf(hash, " %d %d", splits[0].Records, splits[0].Checksum)
		}
		fingerprints[i] = hash.Sum64()
	}
	return fingerprints
}
