package trips

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// trip is one ride. Times are seconds, money is cents, and distance is hundredths of a mile.
type trip struct {
	pickup, dropoff          int64
	year, month              int32
	vendor, passengers       int32
	from, to, distance       int32
	rate, payment, forwarded int32
	fare, extra, tip, tolls  int32
	// sign is -1 for a charge that was taken back.
	sign int32
}

func (t *trip) total() int32 {
	return t.fare + t.extra + t.tip + t.tolls + t.sign*(taxCents+surchargeCents)
}

const (
	secondsPerDay = 24 * 60 * 60

	// The taxi commission's zones, codes and tariff of 2018.
	zones                                     = 265
	kennedyZone, laGuardiaZone                = 132, 138
	meteredRate, kennedyRate, negotiatedRate  = 1, 2, 5
	byCard, disputed                          = 1, 4
	flagCents, kennedyCents, tollCents        = 250, 5200, 576
	taxCents, surchargeCents, meterClickCents = 50, 30, 50
)

// dice draws a number with chosen weights, by one look into a table.
type dice []int32

func newDice(first int32, weights ...float64) dice {
	var sum float64
	for _, weight := range weights {
		sum += weight
	}
	const faces = 1 << 14
	d := make(dice, 0, faces)
	var reached float64
	for i, weight := range weights {
		for reached += weight; len(d) < int(math.Round(reached/sum*faces)); {
			d = append(d, first+int32(i))
		}
	}
	return d
}

// city makes the trips of one file. They come in no order of time, as in the public files.
type city struct {
	random *rand.Rand
	file   file
	// hour counts from the file's first midnight.
	hour                              dice
	zone, vendor, passengers, payment dice
}

// hourlyDemand is the relative number of pickups in each hour of a working day.
func hourlyDemand() []float64 {
	return []float64{26, 15, 9, 6, 6, 10, 27, 45, 52, 50, 46, 47, 49, 49, 52, 52, 47, 56, 66, 65, 60, 60, 55, 42}
}

func newCity(spec Spec, number int, f file) *city {
	var hours []float64
	for day := range f.days {
		demand := hourlyDemand()
		if isWeekend(f.first.AddDate(0, 0, day).Unix()) {
			for hour := range 4 {
				demand[hour] *= 2.5
				demand[hour+6] *= 0.4
			}
		}
		hours = append(hours, demand...)
	}
	c := &city{
		random: rand.New(rand.NewPCG(spec.Seed, uint64(number))), file: f,
		hour:       newDice(0, hours...),
		vendor:     newDice(1, 43, 56.5, 0, 0.5),
		passengers: newDice(0, 0.9, 71, 14.6, 4.2, 2, 4.6, 2.7),
		payment:    newDice(1, 69.5, 29.8, 0.55, 0.15),
	}
	busiest := []int{237, 161, 236, 162, 230, 186, 234, 170, 48, 142, 79, 163, laGuardiaZone, 239, 107, 68, 141, 164, kennedyZone, 100}
	if spec.Kind == "green" {
		busiest = []int{74, 75, 41, 7, 82, 166, 42, 97, 181, 129, 95, 244, 255, 33, 25}
	}
	popularity := make([]float64, zones)
	for i := range popularity {
		if rank := slices.Index(busiest, i+1); rank >= 0 {
			popularity[i] = 40 - float64(rank)
		} else {
			popularity[i] = 60 / float64(4+i*97%zones)
		}
	}
	c.zone = newDice(1, popularity...)
	return c
}

func isWeekend(seconds int64) bool {
	day := time.Unix(seconds, 0).UTC().Weekday()
	return day == time.Saturday || day == time.Sunday
}

func (c *city) roll(d dice) int32         { return d[c.random.IntN(len(d))] }
func (c *city) chance(share float64) bool { return c.random.Float64() < share }

// around draws from a log-normal spread.
func (c *city) around(median, spread float64) float64 {
	return median * math.Exp(spread*c.random.NormFloat64())
}

func (c *city) hail(t *trip) {
	hour := c.roll(c.hour)
	*t = trip{
		pickup: c.file.first.Unix() + int64(hour)*3600 + c.random.Int64N(3600),
		vendor: c.roll(c.vendor), passengers: c.roll(c.passengers), payment: c.roll(c.payment),
		from: c.roll(c.zone), to: c.roll(c.zone), rate: meteredRate, sign: 1,
	}
	year, month, _ := c.file.first.Date()
	t.year, t.month = int32(year), int32(month)
	if c.chance(0.004) {
		t.forwarded = 1
	}
	miles, minutes := c.drive(t, hour%24)
	c.charge(t, hour%24, miles, minutes)
}

func (c *city) drive(t *trip, hour int32) (miles, minutes float64) {
	switch {
	case c.chance(0.006):
		// The meter was started by mistake.
		t.to, t.dropoff = t.from, t.pickup+c.random.Int64N(40)
		return 0, 0
	case (t.from == kennedyZone) != (t.to == kennedyZone):
		miles = c.around(16, 0.25)
	case (t.from == laGuardiaZone) != (t.to == laGuardiaZone):
		miles = c.around(9, 0.25)
	default:
		miles = c.around(1.5, 0.8)
	}
	milesPerHour := 8 + 3*math.Log1p(miles)
	if hour < 7 || hour >= 21 {
		milesPerHour *= 1.35
	} else {
		milesPerHour *= 0.85
	}
	minutes = 0.7 + 60*miles/c.around(milesPerHour, 0.28)
	t.distance, t.dropoff = int32(100*miles), t.pickup+int64(60*minutes)
	if t.vendor == 1 {
		// This vendor's meters report tenths of a mile.
		t.distance -= t.distance % 10
	}
	return miles, minutes
}

func (c *city) charge(t *trip, hour int32, miles, minutes float64) {
	// The meter clicks for each fifth of a mile, and for each minute of crawling.
	t.fare = flagCents + meterClickCents*int32(5*miles+0.42*max(0, minutes-2*miles))
	switch {
	case miles > 13 && (t.from == kennedyZone || t.to == kennedyZone):
		t.rate, t.fare = kennedyRate, kennedyCents
	case c.chance(0.004):
		t.rate, t.fare = negotiatedRate, int32(c.around(float64(t.fare), 0.6))
	case hour >= 20 || hour < 6:
		t.extra = 50
	case hour >= 16 && !isWeekend(t.pickup):
		t.extra = 100
	}
	if miles > 7 && c.chance(0.5) {
		t.tolls = tollCents
	}
	switch {
	case t.payment == disputed && c.chance(0.3):
		t.sign, t.fare, t.extra, t.tolls = -1, -t.fare, -t.extra, 0
	case t.payment != byCard || c.chance(0.04):
		// Cash tips are not recorded.
	case c.chance(0.3):
		t.tip = 100 * (1 + int32(c.around(float64(t.fare), 0.4))/1000)
	default:
		percents := [...]int32{20, 20, 20, 20, 25, 30}
		t.tip = t.total() * percents[c.random.IntN(len(percents))] / 100
	}
}
