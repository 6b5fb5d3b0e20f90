package digest

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"slices"
	"strings"

	"tarn/dataframe/fault"
	"tarn/dataframe/function"
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

const gcmNonceSize = 12

func cipherFunctions() []function.Definition {
	str, bin := types.String, types.Binary
	mode, padding, none := vector.OfStrings("GCM"), vector.OfStrings("DEFAULT"), vector.OfStrings("")
	decryption := func(f function.RowFunc) function.Binder {
		return function.Optional(5, function.Fixed(bin, function.Rows(f).OrNull(), bin, bin, str, str, bin), mode, padding, none)
	}
	return []function.Definition{
		function.Define("aes_encrypt", "expr, key[, mode[, padding[, iv[, aad]]]]", "Encrypts with AES in GCM (the default), CBC or ECB mode; the IV, random unless given, comes first.",
			function.Optional(6, bindEncrypt, mode, padding, none, none)),
		function.Define("aes_decrypt", "expr, key[, mode[, padding[, aad]]]", "Reverses aes_encrypt.", decryption(decrypt)),
		function.Define("try_aes_decrypt", "expr, key[, mode[, padding[, aad]]]", "aes_decrypt, with NULL for a failure.",
			function.Catching(decryption(func(out *vector.Vector, args []*vector.Vector, row int) error {
				if decrypt(out, args, row) != nil {
					return function.ErrNull
				}
				return nil
			}))),
	}
}

func bindEncrypt(c *function.Call) (*function.Scalar, error) {
	str, bin := types.String, types.Binary
	scalar, err := c.Bind(bin, function.Rows(encrypt).OrNull(), bin, bin, str, str, bin, bin)
	if err == nil {
		// A random IV must be drawn for each row, or equal texts would show as equal.
		mode := c.Args[2].Value
		isECB := mode != nil && mode.Type.Kind == types.KindString && strings.EqualFold(mode.Str(0), "ECB")
		scalar.Volatile = !isECB && c.Args[4].Text == ""
	}
	return scalar, err
}

// newCipher checks the key, mode and padding, which are arguments 2 to 4 in both directions.
func newCipher(args []*vector.Vector, row int, extra []byte) (block cipher.Block, mode string, err error) {
	key, mode, padding := args[1].Bytes(row), strings.ToUpper(args[2].Str(row)), strings.ToUpper(args[3].Str(row))
	if block, err = aes.NewCipher(key); err != nil {
		return nil, "", fault.Runtime.New("INVALID_PARAMETER_VALUE.AES_KEY_LENGTH", "An AES key has 16, 24 or 32 bytes, not %d.", len(key))
	}
	wanted := map[string]string{"GCM": "NONE", "CBC": "PKCS", "ECB": "PKCS"}[mode]
	if wanted == "" || padding != wanted && padding != "DEFAULT" {
		return nil, "", fault.Runtime.New("UNSUPPORTED_FEATURE.AES_MODE", "There is no AES-%s with the padding %s: use GCM with NONE, or CBC or ECB with PKCS.", mode, padding)
	}
	if len(extra) > 0 && mode != "GCM" {
		return nil, "", fault.Runtime.New("UNSUPPORTED_FEATURE.AES_MODE_AAD", "AES-%s takes no additional authenticated data; GCM does.", mode)
	}
	return block, mode, nil
}

func ivSize(mode string) int {
	switch mode {
	case "GCM":
		return gcmNonceSize
	case "CBC":
		return aes.BlockSize
	default:
		return 0
	}
}

func encrypt(out *vector.Vector, args []*vector.Vector, row int) error {
	text, iv, extra := args[0].Bytes(row), args[4].Bytes(row), args[5].Bytes(row)
	block, mode, err := newCipher(args, row, extra)
	switch {
	case err != nil:
		return err
	case len(iv) == 0:
		iv = make([]byte, ivSize(mode))
		_, _ = rand.Read(iv) // It ends the program rather than fail.
	case mode == "ECB":
		return fault.Runtime.New("UNSUPPORTED_FEATURE.AES_MODE_IV", "AES-ECB takes no initialization vector.")
	case len(iv) != ivSize(mode):
		return fault.Runtime.New("INVALID_PARAMETER_VALUE.AES_IV_LENGTH", "The IV of AES-%s has %d bytes, not %d.", mode, ivSize(mode), len(iv))
	}
	dst := append(out.Data, iv...)
	if mode == "GCM" {
		gcm, err := cipher.NewGCM(block)
		if err != nil {
			return err
		}
		out.AppendData(gcm.Seal(slices.Grow(dst, len(text)+gcm.Overhead()), iv, text, extra))
		return nil
	}
	start, padding := len(dst), aes.BlockSize-len(text)%aes.BlockSize
	dst = append(append(dst, text...), bytes.Repeat([]byte{byte(padding)}, padding)...)
	if mode == "CBC" {
		cipher.NewCBCEncrypter(block, iv).CryptBlocks(dst[start:], dst[start:])
	} else {
		for part := range slices.Chunk(dst[start:], aes.BlockSize) {
			block.Encrypt(part, part)
		}
	}
	out.AppendData(dst)
	return nil
}

func decrypt(out *vector.Vector, args []*vector.Vector, row int) error {
	data, extra := args[0].Bytes(row), args[4].Bytes(row)
	block, mode, err := newCipher(args, row, extra)
	if err != nil {
		return err
	}
	if size := ivSize(mode); len(data) > size {
		if text, ok := open(block, mode, data[:size], data[size:], extra); ok {
			out.AppendBytes(text)
			return nil
		}
	}
	return fault.Runtime.New("INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR",
		"Cannot decrypt a value with AES-%s: the key or mode is wrong, or the value is damaged. try_aes_decrypt gives NULL instead.", mode)
}

func open(block cipher.Block, mode string, iv, data, extra []byte) ([]byte, bool) {
	if mode == "GCM" {
		gcm, err := cipher.NewGCM(block)
		if err != nil {
			return nil, false
		}
		text, err := gcm.Open(nil, iv, data, extra)
		return text, err == nil
	}
	if len(data)%aes.BlockSize != 0 {
		return nil, false
	}
	text := slices.Clone(data)
	if mode == "CBC" {
		cipher.NewCBCDecrypter(block, iv).CryptBlocks(text, text)
	} else {
		for part := range slices.Chunk(text, aes.BlockSize) {
			block.Decrypt(part, part)
		}
	}
	padding := text[len(text)-1]
	text, padded := bytes.CutSuffix(text, bytes.Repeat([]byte{padding}, int(padding)))
	return text, padded && padding >= 1 && padding <= aes.BlockSize
}
