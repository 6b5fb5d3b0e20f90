package calendar

// usualStamp reads yyyy-MM-dd HH:mm:ss[.SSS][Z], the form that nearly all files
// use, at fixed positions. Any other takes the general path.
func usualStamp(text string) (t stamp, ok bool) {
	if len(text) < 19 || text[4] != '-' || text[7] != '-' || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return t, false
	}
	var highest byte
	pair := func(at int) int32 {
		tens, ones := text[at]-'0', text[at+1]-'0'
		highest = max(highest, tens, ones)
		return int32(tens)*10 + int32(ones)
	}
	t.date, ok = MakeDate(pair(0)*100+pair(2), pair(5), pair(8))
	hour, minute, second, millis := pair(11), pair(14), pair(17), int32(0)
	if t.zone = text[19:]; len(t.zone) >= 4 && t.zone[0] == '.' {
		millis, t.zone = pair(20)*10+pair(21)%10, t.zone[4:]
	}
	t.timeOfDay = int64(((hour*60+minute)*60+second)*1000+millis) * 1000
	if !ok || highest > 9 || hour > 23 || minute > 59 || second > 59 || t.zone != "" && t.zone != "Z" {
		return stamp{}, false
	}
	return t, true
}
