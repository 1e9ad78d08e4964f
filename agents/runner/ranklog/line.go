package ranklog

import "bytes"

// MaxLineBytes is where a line is cut.
const MaxLineBytes = 256 << 10

var cursorUp = []byte("\x1b[A")

// lineBuffer cuts a stream into lines. As on a terminal, text after a carriage
// return takes the place of what came before it.
type lineBuffer struct {
	text     []byte
	cut      int64 // bytes of this line beyond MaxLineBytes
	returned bool  // the last byte was a carriage return
	changed  bool  // since preview last returned it
	aged     bool  // it was already unfinished at the previous preview
}

// write calls finished for each line that ends. The text is only good during the call.
func (b *lineBuffer) write(data []byte, finished func(text []byte, cut int64)) {
	for len(data) > 0 {
		piece, rest, ended := bytes.Cut(data, []byte("\n"))
		b.add(piece)
		if text, wentUp := bytes.CutSuffix(b.text, cursorUp); ended && wentUp {
			b.text, b.returned = text, true // it only comes down again, as an inner progress bar does
		} else if ended {
			b.finish(finished)
		}
		data = rest
	}
}

func (b *lineBuffer) add(piece []byte) {
	visible := bytes.TrimRight(piece, "\r")
	if len(visible) > 0 {
		last := bytes.LastIndexByte(visible, '\r')
		if last >= 0 || b.returned {
			b.text, b.cut = b.text[:0], 0
		}
		fresh := visible[last+1:]
		kept := min(len(fresh), MaxLineBytes-len(b.text))
		b.text = append(b.text, fresh[:kept]...)
		b.cut += int64(len(fresh) - kept)
		b.changed = b.changed || kept > 0
	}
	if len(piece) > 0 {
		b.returned = len(visible) < len(piece)
	}
}

func (b *lineBuffer) finish(finished func(text []byte, cut int64)) {
	finished(b.text, b.cut)
	*b = lineBuffer{text: b.text[:0]}
}

// preview is called at intervals. It returns the unfinished line if that has lasted
// a whole interval and has changed, which keeps ordinary lines from appearing twice.
func (b *lineBuffer) preview() (text []byte, due bool) {
	due = b.aged && b.changed
	b.aged, b.changed = len(b.text) > 0, b.changed && !due
	for text = b.text; bytes.HasSuffix(text, cursorUp); {
		text = text[:len(text)-len(cursorUp)]
	}
	return text, due
}
