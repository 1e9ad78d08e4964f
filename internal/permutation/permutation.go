// Package permutation gives each of n numbers its place in a random order, without a sort.
// Stored positions in datasets depend on these orders, so they must never change.
package permutation

import "math/bits"

// Up to this size, the order is drawn whole. Over small halves, a Feistel network is visibly uneven.
const tableSize = 1 << 16

// Permutation is a bijection on the numbers below its size.
type Permutation struct {
	size     uint64
	identity bool

	places, numbers []uint16 // of a small one

	// A large one is a Feistel network on pairs of a number below 1<<lowBits and one below highs.
	lowBits uint
	highs   uint64
	keys    [3][2]uint64
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// below scales a random word to a range. Its bias, under n/2^64, cannot be measured.
func below(n, random uint64) uint64 {
	scaled, _ := bits.Mul64(random, n)
	return scaled
}

// Identity leaves each number in its place.
func Identity() *Permutation { return &Permutation{identity: true} }

// New returns the order of so many numbers that a seed and a stream, such as an epoch, choose.
func New(size, seed, stream uint64) *Permutation {
	const golden = 0x9e3779b97f4a7c15
	state := mix(mix(mix(seed+golden)+stream) + size)
	draw := func() uint64 {
		state += golden
		return mix(state)
	}
	p := &Permutation{size: size}
	if size > tableSize {
		p.lowBits = uint(bits.Len64(size) / 2)
		p.highs = (size-1)>>p.lowBits + 1
		for i := range p.keys {
			p.keys[i] = [2]uint64{draw(), draw()}
		}
		return p
	}
	p.places, p.numbers = make([]uint16, size), make([]uint16, size)
	for i := range size {
		j := below(i+1, draw())
		p.numbers[i], p.numbers[j] = p.numbers[j], uint16(i)
	}
	for place, number := range p.numbers {
		p.places[number] = uint16(place)
	}
	return p
}

// Places fills in the places of the numbers from first on.
func (p *Permutation) Places(first uint64, places []uint64) {
	for i := range places {
		places[i] = first + uint64(i)
	}
	switch {
	case p.identity:
	case p.size <= tableSize:
		for i, number := range places {
			places[i] = uint64(p.places[number])
		}
	default:
		p.encrypt(places)
		for i := range places {
			for places[i] >= p.size { // there are a few more pairs than numbers
				p.encrypt(places[i:][:1])
			}
		}
	}
}

// encrypt takes all values through one round before the next, so that the processor works on several at once.
func (p *Permutation) encrypt(values []uint64) {
	shift, highs := p.lowBits&63, p.highs
	mask := uint64(1)<<shift - 1
	for _, key := range p.keys {
		for i, value := range values {
			low := (value + mix(value>>shift+key[0])) & mask
			high := value>>shift + below(highs, mix(low+key[1]))
			values[i] = min(high, high-highs)<<shift | low // the difference wraps unless it is the smaller
		}
	}
}

// Number returns the number that has a place.
func (p *Permutation) Number(place uint64) uint64 {
	if p.identity {
		return place
	} else if p.size <= tableSize {
		return uint64(p.numbers[place])
	}
	mask := uint64(1)<<p.lowBits - 1
	for {
		low, high := place&mask, place>>p.lowBits
		for i := len(p.keys) - 1; i >= 0; i-- {
			high -= below(p.highs, mix(low+p.keys[i][1]))
			high = min(high, high+p.highs)
			low = (low - mix(high+p.keys[i][0])) & mask
		}
		if place = high<<p.lowBits | low; place < p.size {
			return place
		}
	}
}
