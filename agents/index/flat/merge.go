package flat

// Merge joins several tables' results for the same queries into at most k for each, in the same form.
func Merge(metric Metric, queries, k int, parts [][]Hit) []Hit {
	if queries == 0 {
		return nil
	}
	total := 0
	for _, part := range parts {
		total += len(part) / queries
	}
	k = min(k, total)
	hits, lists := make([]Hit, queries*k), make([][]Hit, len(parts))
	for q := range queries {
		for i, part := range parts {
			each := len(part) / queries
			lists[i] = part[q*each:][:each]
		}
		metric.order().merge(hits[q*k:][:k], lists)
	}
	return hits
}

// merge fills into from sorted lists, which hold enough, and uses them up.
func (o order) merge(into []Hit, lists [][]Hit) {
	for i := range into {
		from := -1
		for j, list := range lists {
			if len(list) > 0 && (from < 0 || o.before(list[0], lists[from][0])) {
				from = j
			}
		}
		into[i], lists[from] = lists[from][0], lists[from][1:]
	}
}
