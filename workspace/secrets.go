package workspace

import "regexp"

const signedURL = `://[^\s'"]*[?&](sig|[\w-]*signature)=|://[^/@\s'"]*:[^/@\s'"]+@`

var (
	signature  = regexp.MustCompile(`(?i)` + signedURL)
	secretWord = regexp.MustCompile(`(?i)secret|password|token|access[._]?key|(account|encryption)\.key|\.sas\b|sig=|connection[._]?string|` + signedURL)
)

// LooksSecret reports whether a setting's name or value suggests a credential.
func LooksSecret(text string) bool { return secretWord.MatchString(text) }

// HoldsSignedURL reports whether text has a URL with a signature or a password.
func HoldsSignedURL(text string) bool { return signature.MatchString(text) }
