package lzma2

import (
	"encoding/binary"
	"math/bits"
)

const (
	states = 12
	// States below this one follow a literal.
	firstMatchState = 7
	maxPositionBits = 4
	maxLiteralBits  = 4
	minMatch        = 2
	// Slots from this one on have their middle bits coded evenly, and their last in a tree.
	firstLongSlot = 14
	alignBits     = 4
	// overshoot is how far past a match its copy may write.
	overshoot = 16
)

var afterLiteral = [16]uint8{0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 4, 5}

// model is what LZMA has learnt of the data so far.
type model struct {
	contextBits               uint
	literalMask, positionMask uint
	state                     uint8
	// recent are the last four distances, each less one.
	recent [4]uint32

	isMatch, isLongRepeat                   [16][1 << maxPositionBits]probability
	isRepeat, notFirst, notSecond, notThird [16]probability
	matchLength, repeatLength               lengthModel
	slot                                    [4]bitTree
	shortDistance                           [firstLongSlot]bitTree
	align                                   bitTree
	literal                                 [1 << maxLiteralBits]literalTrees
}

type lengthModel struct {
	notShort, notMedium probability
	short, medium       [1 << maxPositionBits]bitTree
	long                bitTree
}

// reset forgets everything but the properties.
func (m *model) reset() {
	m.state, m.recent = 0, [4]uint32{}
	even := func(all ...[]probability) {
		for _, some := range all {
			for i := range some {
				some[i] = probabilityOne / 2
			}
		}
	}
	evenTrees := func(trees []bitTree) {
		for i := range trees {
			even(trees[i][:])
		}
	}
	for state := range states {
		even(m.isMatch[state][:], m.isLongRepeat[state][:])
	}
	even(m.isRepeat[:], m.notFirst[:], m.notSecond[:], m.notThird[:], m.align[:])
	for _, l := range []*lengthModel{&m.matchLength, &m.repeatLength} {
		l.notShort, l.notMedium = probabilityOne/2, probabilityOne/2
		evenTrees(l.short[:])
		evenTrees(l.medium[:])
		even(l.long[:])
	}
	evenTrees(m.slot[:])
	evenTrees(m.shortDistance[:])
	for i := range m.literal {
		evenTrees(m.literal[i][:])
	}
}

// decode fills window[at:] from a chunk of the given size, and reports whether
// the chunk was sound. window starts at a multiple of 16 bytes of the data, and has overshoot to spare.
func (m *model) decode(in *input, size int, window []byte, at int, dictionary uint32) bool {
	c := coder{width: 1<<32 - 1, code: binary.BigEndian.Uint32(in[1:]), next: 5}
	for at < len(window) {
		state, position := m.state&15, uint(at)&m.positionMask&15
		var isMatch, isRepeat bool
		if c, isMatch = c.refill(in).flag(&m.isMatch[state][position]); !isMatch {
			var previous uint
			if at > 0 {
				previous = uint(window[at-1])
			}
			trees := &m.literal[((uint(at)&m.literalMask<<8|previous)<<(m.contextBits&7)>>8)&15]
			var value uint32
			if state < firstMatchState {
				c, value = c.number(in, &trees[0], 8)
			} else {
				c, value = c.guessedByte(in, trees, uint32(window[at-1-int(m.recent[0])]))
			}
			window[at], m.state = byte(value), afterLiteral[state]
			at++
			continue
		}
		var length uint32
		if c, isRepeat = c.refill(in).flag(&m.isRepeat[state]); isRepeat {
			c, length = m.repeat(c, in, position)
		} else {
			c, length = m.match(c, in, position)
		}
		distance := m.recent[0]
		if distance >= dictionary || int(distance) >= at || int(length) > len(window)-at {
			return false
		}
		from, end := at-1-int(distance), at+int(length)
		if distance >= overshoot-1 {
			for spare := window[:cap(window)]; at < end; at, from = at+overshoot, from+overshoot {
				*(*[overshoot]byte)(spare[at:]) = [overshoot]byte(spare[from:])
			}
		} else {
			for at < end {
				at += copy(window[at:end], window[from:at])
			}
		}
		at = end
	}
	c = c.refill(in)
	return in[0] == 0 && c.next == size && c.code == 0
}

// follow moves to the next state, which depends on whether a literal came last.
func (m *model) follow(afterLiteral, afterMatch uint8) {
	if m.state >= firstMatchState {
		afterLiteral = afterMatch
	}
	m.state = afterLiteral
}

// match decodes a length, and a new distance into recent.
func (m *model) match(c coder, in *input, position uint) (coder, uint32) {
	m.follow(7, 10)
	c, length := m.matchLength.decode(c, in, position)
	c, slot := c.number(in, &m.slot[min(length-minMatch, 3)], 6)
	distance := slot
	if slot >= 4 {
		lowBits := slot>>1 - 1
		distance = (2 | slot&1) << (lowBits & 31)
		tree := &m.align
		if slot < firstLongSlot {
			tree = &m.shortDistance[slot]
		} else {
			var middle uint32
			c, middle = c.evenBits(in, lowBits-alignBits)
			distance, lowBits = distance|middle<<alignBits, alignBits
		}
		var low uint32
		c, low = c.number(in, tree, uint(lowBits))
		// These come lowest bit first.
		distance |= uint32(bits.Reverse8(uint8(low)) >> ((8 - lowBits) & 7))
	}
	m.recent[0], m.recent[1], m.recent[2], m.recent[3] = distance, m.recent[0], m.recent[1], m.recent[2]
	return c, length
}

// repeat decodes a length, and moves one of the recent distances to the front.
func (m *model) repeat(c coder, in *input, position uint) (coder, uint32) {
	state, r := m.state&15, &m.recent
	var set bool
	if c, set = c.refill(in).flag(&m.notFirst[state]); !set {
		if c, set = c.refill(in).flag(&m.isLongRepeat[state][position&15]); !set {
			m.follow(9, 11)
			return c, 1
		}
	} else if c, set = c.refill(in).flag(&m.notSecond[state]); !set {
		r[0], r[1] = r[1], r[0]
	} else if c, set = c.refill(in).flag(&m.notThird[state]); !set {
		r[0], r[1], r[2] = r[2], r[0], r[1]
	} else {
		r[0], r[1], r[2], r[3] = r[3], r[0], r[1], r[2]
	}
	m.follow(8, 11)
	return m.repeatLength.decode(c, in, position)
}

func (l *lengthModel) decode(c coder, in *input, position uint) (coder, uint32) {
	tree, width, least := &l.short[position&15], uint(3), uint32(minMatch)
	var set bool
	if c, set = c.refill(in).flag(&l.notShort); set {
		tree, least = &l.medium[position&15], minMatch+8
		if c, set = c.refill(in).flag(&l.notMedium); set {
			tree, width, least = &l.long, 8, minMatch+16
		}
	}
	c, more := c.number(in, tree, width)
	return c, least + more
}
