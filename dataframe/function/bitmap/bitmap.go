// Package bitmap holds the scalar functions with which distinct integers are
// counted in bitmaps of 4 KiB, one for each bucket. Start at Definitions.
package bitmap

import (
	"math/bits"

	"tarn/dataframe/function"
	"tarn/dataframe/types"
)

const bucketBits = 4096 * 8

// Definitions returns the family's functions.
func Definitions() []function.Definition {
	long := types.Long
	return []function.Definition{
		function.Define("bitmap_bucket_number", "n", "The bucket whose bitmap holds n.", function.Fixed(long, function.Unary(bucket), long)),
		function.Define("bitmap_bit_position", "n", "The bit that stands for n in its bucket.", function.Fixed(long, function.Unary(position), long)),
		function.Define("bitmap_count", "bitmap", "The number of bits that are set.", bindCount),
	}
}

func bucket(n int64) int64 {
	if n > 0 {
		return 1 + (n-1)/bucketBits
	}
	return n / bucketBits
}

func position(n int64) int64 {
	if n > 0 {
		return (n - 1) % bucketBits
	}
	return -n % bucketBits
}

func count(bitmap string) (set int64) {
	for i := range len(bitmap) {
		set += int64(bits.OnesCount8(bitmap[i]))
	}
	return set
}

func bindCount(c *function.Call) (*function.Scalar, error) {
	if len(c.Args) == 1 && c.Args[0].Type.Kind != types.KindBinary {
		return nil, c.WrongType(0, "BINARY")
	}
	return c.Bind(types.Long, function.Unary(count), types.Binary)
}
