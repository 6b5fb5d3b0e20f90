package digest

// Murmur returns Spark's Murmur3 hash of some bytes.
func Murmur(value []byte, seed int32) int32 { return int32(murmurBytes(value, uint64(uint32(seed)))) }
