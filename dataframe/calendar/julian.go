package calendar

import "time"

// FirstGregorianDay is 1582-10-15.
const FirstGregorianDay = -141427

// Julian dates are counted in years that begin in March, so that the leap day comes last.
const (
	julianMarchOfYearZero = -719470
	daysInFourYears       = 1461
)

// DayFromJulian takes a day as Spark 2 and Hive count it, in a calendar that is
// Julian before October 1582, and returns the day that spells the same date.
func DayFromJulian(day int64) int64 {
	if day >= FirstGregorianDay {
		return day
	}
	day -= julianMarchOfYearZero
	year := FloorDiv(4*day+3, daysInFourYears)
	inYear := day - FloorDiv(year*daysInFourYears, 4)
	// A Julian 29 February that the Gregorian year lacks becomes 1 March, as in Spark.
	return time.Date(int(year), time.March, 1+int(inYear), 0, 0, 0, 0, time.UTC).UnixMicro() / Day
}

// DayToJulian undoes DayFromJulian.
func DayToJulian(day int64) int64 {
	if day >= FirstGregorianDay {
		return day
	}
	year, month, dayOfMonth := time.UnixMicro(day * Day).UTC().Date()
	if month < time.March {
		year, month = year-1, month+12
	}
	inYear := int64(153*(month-time.March)+2)/5 + int64(dayOfMonth) - 1
	// The ten days that the old calendar skips become the day after them.
	return min(julianMarchOfYearZero+FloorDiv(int64(year)*daysInFourYears, 4)+inYear, FirstGregorianDay)
}
