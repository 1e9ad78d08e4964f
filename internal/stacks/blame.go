package stacks

// blame is the reason to suspect a group. A greater one is a stronger one.
type blame int

const (
	innocent blame = iota
	outnumbered
	unreadable // exited or not Python, unlike the rest of its role
	awaited    // does not wait while the rest of its role does
	stopped
)

// judge marks the groups that stand out from their role.
func judge(groups []Group) {
	roles := map[string][]*Group{}
	for i := range groups {
		g := &groups[i]
		roles[g.Stack.Role] = append(roles[g.Stack.Role], g)
	}
	for _, role := range roles {
		reason, suspects := suspect(role)
		for _, g := range suspects {
			g.blame, g.Odd = reason, true
		}
	}
}

// suspect returns the groups of one role that the strongest reason points to.
func suspect(role []*Group) (blame, []*Group) {
	var halted, waiting, busy, unread []*Group
	for _, g := range role {
		switch {
		case g.Stack.Stopped:
			halted = append(halted, g)
		case g.Stack.Error != "":
			unread = append(unread, g)
		case g.Stack.Waiting:
			waiting = append(waiting, g)
		default:
			busy = append(busy, g)
		}
	}
	switch {
	case len(halted) > 0:
		return stopped, halted
	case len(waiting) > 0 && len(busy) > 0:
		return awaited, busy
	case len(waiting) > 0 && len(unread) > 0:
		return unreadable, unread
	case len(waiting) > 0:
		return outnumbered, minority(waiting)
	case len(unread) > 0 && len(busy) == 1:
		// Nobody waits for those that have gone, so the job waits for those that remain.
		if size(busy...) <= size(unread...) {
			return outnumbered, busy
		}
		return outnumbered, unread
	default:
		return outnumbered, minority(busy)
	}
}

// minority returns all groups but the largest, if that one holds more than half of the ranks.
func minority(groups []*Group) []*Group {
	var few []*Group
	total := size(groups...)
	for _, g := range groups {
		if 2*size(g) <= total {
			few = append(few, g)
		}
	}
	if len(few) == len(groups) {
		return nil
	}
	return few
}

func size(groups ...*Group) (ranks int) {
	for _, g := range groups {
		ranks += len(g.Ranks)
	}
	return ranks
}
