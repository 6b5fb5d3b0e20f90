package decimal

import (
	"math/bits"

	"tarn/dataframe/types"
)

// uint128 is the magnitude of a decimal.
type uint128 struct{ lo, hi uint64 }

// powers holds 10^0 to 10^38. Nothing writes to it.
var powers = func() (table [types.MaxPrecision + 1]uint128) {
	table[0].lo = 1
	for i := 1; i < len(table); i++ {
		table[i], _ = table[i-1].mul(uint128{lo: 10})
	}
	return table
}()

func magnitude(d Decimal) uint128 {
	d = Abs(d)
	return uint128{lo: d.Lo, hi: uint64(d.Hi)}
}

// signed gives m a sign. It passes on ok, if m also has at most 38 digits.
func (m uint128) signed(negative, ok bool) (Decimal, bool) {
	d := Decimal{Lo: m.lo, Hi: int64(m.hi)}
	if negative {
		d = Neg(d)
	}
	return d, ok && m.less(powers[types.MaxPrecision])
}

func (m uint128) less(n uint128) bool { return m.hi < n.hi || m.hi == n.hi && m.lo < n.lo }

func (m uint128) add(n uint64) uint128 {
	lo, carry := bits.Add64(m.lo, n, 0)
	return uint128{lo, m.hi + carry}
}

func (m uint128) sub(n uint128) uint128 {
	lo, borrow := bits.Sub64(m.lo, n.lo, 0)
	return uint128{lo, m.hi - n.hi - borrow}
}

func (m uint128) mul(n uint128) (uint128, bool) {
	if n.hi != 0 {
		m, n = n, m
	}
	hi, lo := bits.Mul64(m.lo, n.lo)
	over, cross := bits.Mul64(m.hi, n.lo)
	hi, carry := bits.Add64(hi, cross, 0)
	return uint128{lo, hi}, n.hi|over|carry == 0
}

// shift multiplies m by 10^digits.
func (m uint128) shift(digits int) (uint128, bool) {
	if digits >= len(powers) {
		return m, m == uint128{}
	}
	return m.mul(powers[digits])
}

func (m uint128) quoRem(n uint128) (quotient, rest uint128) {
	if n.hi == 0 {
		if m.hi >= n.lo {
			quotient.hi, m.hi = m.hi/n.lo, m.hi%n.lo
		}
		quotient.lo, rest.lo = bits.Div64(m.hi, m.lo, n.lo)
		return quotient, rest
	}
	// The divisor's top 64 bits give an estimate that, less one, is right or one too small.
	zeros := uint(bits.LeadingZeros64(n.hi))
	estimate, _ := bits.Div64(m.hi>>1, m.hi<<63|m.lo>>1, n.hi<<zeros|n.lo>>(64-zeros))
	quotient.lo = max(estimate>>(63-zeros), 1) - 1
	product, _ := n.mul(quotient)
	if rest = m.sub(product); !rest.less(n) {
		return quotient.add(1), rest.sub(n)
	}
	return quotient, rest
}

// divide returns m / n, rounded as a value of the given sign.
func (m uint128) divide(n uint128, negative bool, mode Rounding) uint128 {
	quotient, rest := m.quoRem(n)
	if rest == (uint128{}) {
		return quotient
	}
	half := 1
	if other := n.sub(rest); rest == other {
		half = 0
	} else if rest.less(other) {
		half = -1
	}
	if mode.roundsAway(negative, half, quotient.lo&1 == 1) {
		return quotient.add(1)
	}
	return quotient
}
