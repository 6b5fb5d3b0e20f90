package random

// Twister is the Mersenne Twister of Apache Commons Math, which Spark uses for
// uuid() and shuffle(). It belongs to one goroutine.
type Twister struct {
	state [624]uint32
	at    int
}

// NewTwister returns the stream for a seed.
func NewTwister(seed int64) *Twister {
	t := new(Twister)
	s := &t.state
	s[0] = 19650218
	for i := 1; i < len(s); i++ {
		s[i] = 1812433253*(s[i-1]^s[i-1]>>30) + uint32(i)
	}
	i := 1
	advance := func() {
		if i++; i == len(s) {
			s[0], i = s[len(s)-1], 1
		}
	}
	key := [2]uint32{uint32(seed >> 32), uint32(seed)}
	for k := range len(s) {
		s[i] = (s[i] ^ (s[i-1]^s[i-1]>>30)*1664525) + key[k%2] + uint32(k%2)
		advance()
	}
	for range len(s) - 1 {
		s[i] = (s[i] ^ (s[i-1]^s[i-1]>>30)*1566083941) - uint32(i)
		advance()
	}
	s[0] = 1 << 31
	return t
}

func (t *Twister) next() uint32 {
	const n, m = len(t.state), 397
	following := (t.at + 1) % n
	y := t.state[t.at]&(1<<31) | t.state[following]&(1<<31-1)
	y = t.state[(t.at+m)%n] ^ y>>1 ^ (y&1)*0x9908b0df
	t.state[t.at], t.at = y, following
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// Uint64 returns any 64-bit value.
func (t *Twister) Uint64() uint64 {
	high := t.next()
	return uint64(high)<<32 | uint64(t.next())
}

// Below returns a value from 0 up to, but not including, a positive n.
func (t *Twister) Below(n int32) int32 {
	if n&(n-1) == 0 {
		return int32(int64(n) * int64(t.next()>>1) >> 31)
	}
	for {
		// A draw from the last, partial, run of n values overflows the sum and is tried again.
		if draw := int32(t.next() >> 1); draw-draw%n+(n-1) >= 0 {
			return draw % n
		}
	}
}
