package table

import (
	"strconv"
	"strings"

	"tarn/dataframe/fault"
)

// Options are a reader's or a writer's options. Keys are held in lower case,
// because Spark ignores their case.
type Options map[string]string

// NewOptions returns a copy of raw with its keys in lower case.
func NewOptions(raw map[string]string) Options {
	options := make(Options, len(raw))
	for key, value := range raw {
		options[strings.ToLower(key)] = value
	}
	return options
}

// Get returns the first of these options that is set.
func (o Options) Get(keys ...string) (value string, found bool) {
	for _, key := range keys {
		if value, found = o[strings.ToLower(key)]; found {
			break
		}
	}
	return value, found
}

// String returns an option, or fallback if it is not set.
func (o Options) String(key, fallback string) string {
	if value, found := o.Get(key); found {
		return value
	}
	return fallback
}

// Bool returns an option that must be true or false.
func (o Options) Bool(key string, fallback bool) (bool, error) {
	value := o.String(key, strconv.FormatBool(fallback))
	if !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false") {
		return false, BadOption(key, value, "true or false")
	}
	return strings.EqualFold(value, "true"), nil
}

// Int returns an option that must be a whole number.
func (o Options) Int(key string, fallback int64) (int64, error) {
	value := o.String(key, strconv.FormatInt(fallback, 10))
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return 0, BadOption(key, value, "a whole number")
	}
	return n, nil
}

// BadOption is the error for an option whose value is not of the wanted form.
func BadOption(key, value, wanted string) error {
	return fault.IllegalArgument.New("INVALID_OPTIONS", "The option %s must be %s, not %q.", key, wanted, value)
}
