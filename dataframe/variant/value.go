// Package variant reads and builds values in Parquet's variant binary encoding.
// A row of a VARIANT vector is the metadata followed by the value, so that the
// engine moves it as it does any string. Rows come only from a Builder or from
// Join, which checks them; a Value trusts its bytes. Start at Value and Builder.
package variant

import (
	"math"

	"tarn/dataframe/decimal"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Kind is what a value holds, whatever width it is stored in.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Boolean
	Long
	Double
	Decimal
	Date
	Timestamp
	TimestampNTZ
	Float
	Binary
	String
	UUID
	Object
	Array
	// unknown is a primitive that Spark has no type for, such as a time of day.
	unknown
)

// The low two bits of a value's first byte.
const (
	basicPrimitive = iota
	basicShortString
	basicObject
	basicArray
)

// The other six bits, for a primitive.
const (
	idNull = iota
	idTrue
	idFalse
	idInt8
	idInt16
	idInt32
	idInt64
	idDouble
	idDecimal4
	idDecimal8
	idDecimal16
	idDate
	idTimestamp
	idTimestampNTZ
	idFloat
	idBinary
	idString
	idUUID = 20
)

const (
	version        = 1
	maxShortString = 63
)

// primitives holds the kind of each id, and the bytes that always follow its header.
var primitives = [...]struct {
	kind Kind
	size int
}{
	{Null, 0}, {Boolean, 0}, {Boolean, 0}, {Long, 1}, {Long, 2}, {Long, 4}, {Long, 8}, {Double, 8},
	{Decimal, 5}, {Decimal, 9}, {Decimal, 17}, {Date, 4}, {Timestamp, 8}, {TimestampNTZ, 8}, {Float, 4},
	{Binary, 4}, {String, 4}, {unknown, 0}, {unknown, 0}, {unknown, 0}, {UUID, 16},
}

// Value is a variant, or a part of one. It is lent, as its row is.
type Value struct {
	keys dictionary
	// data starts with the value, and may go on past its end.
	data string
}

// Of returns the value in a row of a VARIANT vector.
func Of(row string) Value {
	size := dictionary(row).size()
	return Value{dictionary(row[:size]), row[size:]}
}

func unsigned(data string, at, width int) (n int) {
	for i := at + width - 1; i >= at; i-- {
		n = n<<8 | int(data[i])
	}
	return n
}

func signed(data string, at, width int) int64 {
	spare := 64 - 8*width
	return int64(unsigned(data, at, width)) << spare >> spare
}

// dictionary is a variant's metadata: the keys of its objects.
type dictionary string

func (d dictionary) width() int { return int(d[0]>>6) + 1 }
func (d dictionary) count() int { return unsigned(string(d), 1, d.width()) }
func (d dictionary) size() int  { return d.start(d.count()) }

func (d dictionary) start(id int) int {
	width := d.width()
	return 1 + (d.count()+2)*width + unsigned(string(d), 1+(id+1)*width, width)
}

func (d dictionary) key(id int) string { return string(d[d.start(id):d.start(id+1)]) }

func (v Value) basic() byte { return v.data[0] & 3 }
func (v Value) id() int     { return int(v.data[0] >> 2) }

// Kind returns what v holds.
func (v Value) Kind() Kind {
	switch {
	case v.basic() != basicPrimitive:
		return [...]Kind{basicShortString: String, basicObject: Object, basicArray: Array}[v.basic()]
	case v.id() >= len(primitives):
		return unknown
	}
	return primitives[v.id()].kind
}

// Bool returns a Boolean.
func (v Value) Bool() bool { return v.id() == idTrue }

// Int returns a Long, a Date or either timestamp.
func (v Value) Int() int64 { return signed(v.data, 1, primitives[v.id()].size) }

// Float returns a Double or a Float.
func (v Value) Float() float64 {
	if v.id() == idFloat {
		return float64(math.Float32frombits(uint32(v.Int())))
	}
	return math.Float64frombits(uint64(v.Int()))
}

func (v Value) storedDecimal() (unscaled vector.Decimal, scale int) {
	if v.id() == idDecimal16 {
		return vector.Decimal{Lo: uint64(signed(v.data, 2, 8)), Hi: signed(v.data, 10, 8)}, int(v.data[1])
	}
	return vector.DecimalOf(signed(v.data, 2, primitives[v.id()].size-1)), int(v.data[1])
}

// Decimal returns a Decimal as Spark reads it, with no zeros at the end of its fraction.
func (v Value) Decimal() (unscaled vector.Decimal, scale int) {
	for unscaled, scale = v.storedDecimal(); scale > 0; scale-- {
		shorter, _ := decimal.Rescale(unscaled, scale, scale-1)
		if back, _ := decimal.Rescale(shorter, scale-1, scale); back != unscaled {
			break
		}
		unscaled = shorter
	}
	return unscaled, scale
}

// Bytes returns a String, a Binary or a UUID.
func (v Value) Bytes() string {
	if v.basic() == basicShortString || v.id() == idUUID {
		return v.data[1:v.scalarSize()]
	}
	return v.data[5:v.scalarSize()]
}

func (v Value) scalarSize() int {
	switch {
	case v.basic() == basicShortString:
		return 1 + v.id()
	case v.id() == idString || v.id() == idBinary:
		return 5 + unsigned(v.data, 1, 4)
	}
	return 1 + primitives[v.id()].size
}

// Type returns the SQL type of a scalar. That of a UUID is STRING.
func (v Value) Type() *types.Type {
	if v.Kind() == Decimal {
		unscaled, scale := v.Decimal()
		return types.Decimal(max(decimal.Digits(unscaled), scale, 1), scale)
	}
	return [...]*types.Type{
		Null: types.Null, Boolean: types.Boolean, Long: types.Long, Double: types.Double, Date: types.Date, Timestamp: types.Timestamp,
		TimestampNTZ: types.TimestampNTZ, Float: types.Float, Binary: types.Binary, String: types.String, UUID: types.String,
	}[v.Kind()]
}

// Items are the elements of an Array, or the members of an Object in the order of their keys.
type Items struct {
	Len int

	of                   Value
	idWidth, offsetWidth int
	// ids, offsets and values are where those lists start.
	ids, offsets, values int
}

func (v Value) countWidth() int {
	if v.basic() == basicObject && v.id()&16 != 0 || v.basic() == basicArray && v.id()&4 != 0 {
		return 4
	}
	return 1
}

// Items opens an Array or an Object.
func (v Value) Items() Items {
	c := Items{Len: unsigned(v.data, 1, v.countWidth()), of: v, offsetWidth: v.id()&3 + 1, ids: 1 + v.countWidth()}
	if v.basic() == basicObject {
		c.idWidth = v.id()>>2&3 + 1
	}
	c.offsets = c.ids + c.Len*c.idWidth
	c.values = c.offsets + (c.Len+1)*c.offsetWidth
	return c
}

func (c *Items) keyID(i int) int { return unsigned(c.of.data, c.ids+i*c.idWidth, c.idWidth) }
func (c *Items) start(i int) int {
	return c.values + unsigned(c.of.data, c.offsets+i*c.offsetWidth, c.offsetWidth)
}

// Key returns the name of member i.
func (c *Items) Key(i int) string { return c.of.keys.key(c.keyID(i)) }

// At returns item i.
func (c *Items) At(i int) Value { return Value{c.of.keys, c.of.data[c.start(i):]} }

// Member returns the member of this name. It does not bisect, because Spark
// orders keys by UTF-16 and other writers by UTF-8.
func (c *Items) Member(name string) (Value, bool) {
	for i := range c.Len {
		if c.Key(i) == name {
			return c.At(i), true
		}
	}
	return Value{}, false
}
