package lzma2

// probability is that of a 0, in 2048ths.
type probability = uint16

const (
	probabilityBits = 11
	probabilityOne  = 1 << probabilityBits
	adaptShift      = 5
	refillBelow     = 1 << 24
)

// input holds a chunk. Indexed by a uint16 it needs no bounds check; reading
// past the chunk's end gives rubbish, and is found out afterwards.
type input [1 << 16]byte

// coder is the range decoder. It is passed by value so that it lives in registers.
type coder struct {
	width, code uint32
	next        int
}

func (c coder) refill(in *input) coder {
	if c.width < refillBelow {
		return coder{c.width << 8, c.code<<8 | uint32(in[uint16(c.next)]), c.next + 1}
	}
	return c
}

// flag decodes a bit that the caller branches on anyway. It follows a refill.
func (c coder) flag(p *probability) (coder, bool) {
	bound := c.width >> probabilityBits * uint32(*p)
	if c.code < bound {
		*p += (probabilityOne - *p) >> adaptShift
		return coder{bound, c.code, c.next}, false
	}
	*p -= *p >> adaptShift
	return coder{c.width - bound, c.code - bound, c.next}, true
}

// split decodes a bit without a branch, since no CPU can predict the bits of a
// number. zero is all ones for a 0, and 0 for a 1. It follows a refill.
func (c coder) split(p uint32) (_ coder, zero uint32) {
	bound := c.width >> probabilityBits * p
	zero = uint32((int64(c.code) - int64(bound)) >> 63)
	rest := c.width - bound
	return coder{rest ^ (rest^bound)&zero, c.code - bound&^zero, c.next}, zero
}

// adapt is both of flag's updates in one: the bias turns the second into the first.
func adapt(p, zero uint32) probability {
	const bias = probabilityOne - (1<<adaptShift - 1)
	return probability(int32(p) - int32(p-zero&bias)>>adaptShift)
}

// bitTree has the probabilities of a number's bits, the root at 1. All trees
// have the size of the largest, so that a byte indexes any without a check.
type bitTree [256]probability

// number decodes so many bits, highest first.
func (c coder) number(in *input, tree *bitTree, bits uint) (coder, uint32) {
	end := uint32(1) << (bits & 31)
	node, p := uint32(1), uint32(tree[1])
	for node < end {
		// Loading both children now keeps the load's latency out of the chain from bit to bit.
		left, right := uint32(tree[uint8(2*node)]), uint32(tree[uint8(2*node+1)])
		var zero uint32
		c, zero = c.refill(in).split(p)
		tree[uint8(node)] = adapt(p, zero)
		node, p = 2*node+1+zero, right^(right^left)&zero
	}
	return c, node - end
}

// literalTrees are a byte's plain tree, and those for while it agrees with a guess whose next bit is 0 or 1.
type literalTrees [3]bitTree

// guessedByte decodes the byte after a match, which the match's next byte is a guess at.
func (c coder) guessedByte(in *input, trees *literalTrees, guess uint32) (coder, uint32) {
	node, agrees := uint32(1), ^uint32(0)
	for node < 256 {
		guessed := guess >> 7 & 1
		guess <<= 1
		slot := &trees[(1+guessed)&agrees][uint8(node)]
		p := uint32(*slot)
		var zero uint32
		c, zero = c.refill(in).split(p)
		*slot = adapt(p, zero)
		node, agrees = 2*node+1+zero, agrees&(zero^-guessed)
	}
	return c, node
}

// evenBits decodes bits that are as likely 0 as 1.
func (c coder) evenBits(in *input, bits uint32) (_ coder, value uint32) {
	for range bits {
		c = c.refill(in)
		c.width >>= 1
		c.code -= c.width
		zero := uint32(int32(c.code) >> 31)
		c.code += c.width & zero
		value = 2*value + 1 + zero
	}
	return c, value
}
