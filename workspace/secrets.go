package workspace

import "regexp"

const signedURL = `://[^\s'"]*[?&](sig|[\w-]*signature)=|://[^/@\s'"]*:[^/@\s'"]+@`

var (
	signature      = regexp.MustCompile(`(?i)` + signedURL)
	signatureValue = regexp.MustCompile(`(?i)([?&](?:sig|[\w-]*signature|x-amz-security-token)=)[\w%+/=.-]+|(://[^/@\s'":]*:)[^/@\s'"]+(@)`)
	secretWord     = regexp.MustCompile(`(?i)secret|password|token|access[._]?key|(account|encryption)\.key|\.sas\b|sig=|connection[._]?string|` + signedURL)
)

// LooksSecret reports whether a setting's name or value suggests a credential.
func LooksSecret(text string) bool { return secretWord.MatchString(text) }

// HoldsSignedURL reports whether text has a URL with a signature or a password.
func HoldsSignedURL(text string) bool { return signature.MatchString(text) }

// HideSignatures returns text without the signatures and passwords of its URLs.
func HideSignatures(text string) string { return signatureValue.ReplaceAllString(text, "$1$2***$3") }
