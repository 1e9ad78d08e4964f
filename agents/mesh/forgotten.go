package mesh

// Messages trail an exchange's end only briefly, so the latest few are enough to remember.
const maxForgotten = 1024

// exchange is what the tags of one operation's steps have in common.
type exchange struct{ context, sequence uint64 }

// forgotten holds the latest exchanges that were given up, whose messages nobody will take.
type forgotten struct {
	set   map[exchange]bool
	order []exchange
}

func (f *forgotten) has(e exchange) bool { return f.set[e] }

func (f *forgotten) add(e exchange) {
	if f.has(e) {
		return
	}
	if f.set == nil {
		f.set = map[exchange]bool{}
	}
	if f.set[e], f.order = true, append(f.order, e); len(f.order) > maxForgotten {
		delete(f.set, f.order[0])
		f.order = f.order[1:]
	}
}
