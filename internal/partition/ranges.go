package partition

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// id is stricter than int64, for which json.Unmarshal would take null as 0.
type id int64

func (i *id) UnmarshalJSON(text []byte) error {
	number, err := strconv.ParseUint(string(text), 10, 63)
	*i = id(number)
	return err
}

// boundaries lays one type's ranges end to end. Its errors follow the name of the map.
func boundaries(text json.RawMessage) ([]int64, error) {
	ranges, err := parseRanges(text)
	if err != nil {
		return nil, err
	}
	bounds := []int64{0}
	var reached id
	for part, r := range ranges {
		switch {
		case len(r) != 2:
			return nil, fmt.Errorf("needs a start and an end for partition %d", part)
		case r[1] < r[0]:
			return nil, fmt.Errorf("has a reversed range for partition %d, from %d to %d", part, r[0], r[1])
		case r[0] == r[1]: // no ids, so it may lie anywhere
		case r[0] < reached:
			return nil, fmt.Errorf("has ranges that overlap or are out of order: partition %d starts at %d, before %d", part, r[0], reached)
		default:
			reached = r[1]
		}
		bounds = append(bounds, bounds[part]+int64(r[1]-r[0]))
	}
	return bounds, nil
}

func parseRanges(text json.RawMessage) (ranges [][]id, _ error) {
	var path string
	if json.Unmarshal(text, &path) == nil && path != "" {
		return nil, fmt.Errorf("is the path %.200q, not ranges: the graph's ids were not reshuffled; partition it again with DGL 1.0 or later", path)
	}
	var ends []id // old files give only where each range ends
	if json.Unmarshal(text, &ends) == nil {
		var start id
		for _, end := range ends {
			ranges, start = append(ranges, []id{start, end}), end
		}
	} else if json.Unmarshal(text, &ranges) != nil {
		return nil, errors.New("is not a list of ranges, each a start and an end in whole numbers from 0")
	}
	if len(ranges) == 0 {
		return nil, errors.New("has no ranges")
	}
	return ranges, nil
}

func checkCount(numParts json.RawMessage, ranges int) error {
	if numParts != nil && string(numParts) != strconv.Itoa(ranges) {
		return fmt.Errorf("has ranges for %d partitions, and num_parts is %.40s", ranges, numParts)
	}
	return nil
}
