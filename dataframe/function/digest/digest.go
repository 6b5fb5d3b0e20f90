// Package digest holds the hashes, checksums and ciphers, each bit for bit as
// in Spark. Start at Definitions.
package digest

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash/crc32"
	"unsafe"

	"tarn/dataframe/function"
	"tarn/dataframe/types"
)

// Definitions returns the family's functions.
func Definitions() []function.Definition {
	str, bin := types.String, types.Binary
	return append(cipherFunctions(),
		function.Define("hash", "value, ...", "The 32-bit Murmur3 hash of the values.", murmur3.bind(types.Int)),
		function.Define("xxhash64", "value, ...", "The 64-bit xxHash of the values.", xx64.bind(types.Long)),
		function.Define("crc32", "bin", "The CRC-32 checksum.",
			function.Fixed(types.Long, function.Unary(func(s string) int64 { return int64(crc32.ChecksumIEEE(bytesOf(s))) }), bin)),
		function.Define("md5", "bin", "The MD5 digest, in hexadecimal.", function.Fixed(str, function.UnaryText(md5Hex), bin)),
		function.Define("sha1 sha", "bin", "The SHA-1 digest, in hexadecimal.", function.Fixed(str, function.UnaryText(sha1Hex), bin)),
		function.Define("sha2", "bin, bitLength", "The SHA-2 digest of 224, 256 (or 0), 384 or 512 bits, in hexadecimal.",
			function.Fixed(str, function.BinaryText(sha2Hex).OrNull(), bin, types.Int)),
	)
}

// bytesOf reads a string as bytes, with no copy. They must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func md5Hex(dst []byte, s string) ([]byte, error) {
	sum := md5.Sum(bytesOf(s))
	return hex.AppendEncode(dst, sum[:]), nil
}

func sha1Hex(dst []byte, s string) ([]byte, error) {
	sum := sha1.Sum(bytesOf(s))
	return hex.AppendEncode(dst, sum[:]), nil
}

func sha2Hex(dst []byte, s string, bits int32) ([]byte, error) {
	switch bits {
	case 224:
		sum := sha256.Sum224(bytesOf(s))
		return hex.AppendEncode(dst, sum[:]), nil
	case 0, 256:
		sum := sha256.Sum256(bytesOf(s))
		return hex.AppendEncode(dst, sum[:]), nil
	case 384:
		sum := sha512.Sum384(bytesOf(s))
		return hex.AppendEncode(dst, sum[:]), nil
	case 512:
		sum := sha512.Sum512(bytesOf(s))
		return hex.AppendEncode(dst, sum[:]), nil
	}
	return nil, function.ErrNull
}
