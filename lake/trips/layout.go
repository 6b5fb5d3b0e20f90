package trips

import (
	"strconv"

	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// column is one column of a data set, and how trips give its values.
type column struct {
	name string
	typ  *types.Type
	of   func(mem *vector.Arena, trips []trip) *vector.Vector
}

func fixed[T vector.Fixed](name string, typ *types.Type, value func(*trip) T) column {
	return column{name, typ, func(mem *vector.Arena, trips []trip) *vector.Vector {
		v := mem.New(typ, len(trips))
		values := vector.Values[T](v)
		for i := range trips {
			values[i] = value(&trips[i])
		}
		return v
	}}
}

func integer(name string, value func(*trip) int32) column { return fixed(name, types.Int, value) }

func hundredths(name string, value func(*trip) int32) column {
	return fixed(name, types.Double, func(t *trip) float64 { return float64(value(t)) / 100 })
}

func moment(name string, seconds func(*trip) int64) column {
	return fixed(name, types.Timestamp, func(t *trip) int64 { return seconds(t) * 1e6 })
}

func choice(name string, texts *vector.Vector, index func(*trip) int32) column {
	return column{name, types.String, func(mem *vector.Arena, trips []trip) *vector.Vector {
		v := mem.Dictionary(texts, len(trips))
		for i := range trips {
			v.Index[i] = index(&trips[i])
		}
		return v
	}}
}

// absent is a column that the public data leaves empty, as it has the coordinates since 2016.
func absent(name string) column {
	null := vector.Null(types.Double)
	return column{name, types.Double, func(mem *vector.Arena, trips []trip) *vector.Vector { return mem.Constant(null, len(trips)) }}
}

func layouts() map[string][]column {
	numerals := vector.Empty(types.String)
	for n := range zones + 1 {
		numerals.AppendString(strconv.Itoa(n))
	}
	var (
		vendor  = func(t *trip) int32 { return t.vendor }
		pickup  = func(t *trip) int64 { return t.pickup }
		dropoff = func(t *trip) int64 { return t.dropoff }
		rate    = func(t *trip) int32 { return t.rate }
		payment = func(t *trip) int32 { return t.payment }

		passengers = integer("passengerCount", func(t *trip) int32 { return t.passengers })
		distance   = hundredths("tripDistance", func(t *trip) int32 { return t.distance })
		from       = choice("puLocationId", numerals, func(t *trip) int32 { return t.from })
		to         = choice("doLocationId", numerals, func(t *trip) int32 { return t.to })
		forwarded  = choice("storeAndFwdFlag", vector.OfStrings("N", "Y"), func(t *trip) int32 { return t.forwarded })
		fare       = hundredths("fareAmount", func(t *trip) int32 { return t.fare })
		extra      = hundredths("extra", func(t *trip) int32 { return t.extra })
		tax        = hundredths("mtaTax", func(t *trip) int32 { return t.sign * taxCents })
		surcharge  = choice("improvementSurcharge", vector.OfStrings("-0.3", "0.3"), func(t *trip) int32 { return max(t.sign, 0) })
		tip        = hundredths("tipAmount", func(t *trip) int32 { return t.tip })
		tolls      = hundredths("tollsAmount", func(t *trip) int32 { return t.tolls })
		total      = hundredths("totalAmount", (*trip).total)
		year       = integer("puYear", func(t *trip) int32 { return t.year })
		month      = integer("puMonth", func(t *trip) int32 { return t.month })
	)
	return map[string][]column{
		"yellow": {
			choice("vendorID", numerals, vendor), moment("tpepPickupDateTime", pickup), moment("tpepDropoffDateTime", dropoff),
			passengers, distance, from, to, absent("startLon"), absent("startLat"), absent("endLon"), absent("endLat"),
			integer("rateCodeId", rate), forwarded, choice("paymentType", numerals, payment),
			fare, extra, tax, surcharge, tip, tolls, total, year, month,
		},
		"green": {
			integer("vendorID", vendor), moment("lpepPickupDatetime", pickup), moment("lpepDropoffDatetime", dropoff),
			passengers, distance, from, to,
			absent("pickupLongitude"), absent("pickupLatitude"), absent("dropoffLongitude"), absent("dropoffLatitude"),
			integer("rateCodeID", rate), forwarded, integer("paymentType", payment),
			fare, extra, tax, surcharge, tip, tolls, absent("ehailFee"), total,
			integer("tripType", func(t *trip) int32 { return 1 + t.rate/negotiatedRate }), year, month,
		},
	}
}
