package aggregate

// javaRandom is the generator that the documentation of java.util.Random
// specifies. Some of Spark's aggregates depend on its draws.
type javaRandom uint64

const javaMultiplier = 0x5deece66d

func newJavaRandom(seed int64) javaRandom { return javaRandom(seed ^ javaMultiplier) }

func (r *javaRandom) next(bits int) int64 {
	*r = (*r*javaMultiplier + 11) & (1<<48 - 1)
	return int64(*r >> (48 - bits))
}

func (r *javaRandom) float64() float64 { return float64(r.next(26)<<27+r.next(27)) / (1 << 53) }
