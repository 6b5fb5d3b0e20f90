// Package fault is the one error type that carries Spark's error classes, so
// that a client can raise the exception that Spark would. Start at Error.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Exception is the JVM class that Spark throws for an error. PySpark picks its
// own exception class by this name.
type Exception string

// The exceptions that PySpark tells apart.
const (
	Analysis        Exception = "org.apache.spark.sql.AnalysisException"
	Parse           Exception = "org.apache.spark.sql.catalyst.parser.ParseException"
	Arithmetic      Exception = "org.apache.spark.SparkArithmeticException"
	ArrayIndex      Exception = "org.apache.spark.SparkArrayIndexOutOfBoundsException"
	DateTime        Exception = "org.apache.spark.SparkDateTimeException"
	IllegalArgument Exception = "org.apache.spark.SparkIllegalArgumentException"
	NumberFormat    Exception = "org.apache.spark.SparkNumberFormatException"
	NoSuchElement   Exception = "org.apache.spark.SparkNoSuchElementException"
	Runtime         Exception = "org.apache.spark.SparkRuntimeException"
	Spark           Exception = "org.apache.spark.SparkException"
	Unsupported     Exception = "org.apache.spark.SparkUnsupportedOperationException"
	Upgrade         Exception = "org.apache.spark.SparkUpgradeException"
	Python          Exception = "org.apache.spark.api.python.PythonException"
	Streaming       Exception = "org.apache.spark.sql.streaming.StreamingQueryException"
)

// Position is a place in SQL text. Line counts from 1 and Column from 0, as in
// Spark's messages. The zero Position means "unknown".
type Position struct {
	Line, Column int
}

// Error is a failure that the user can act on.
type Error struct {
	Exception Exception
	// Class is Spark's error condition, such as "UNRESOLVED_COLUMN.WITH_SUGGESTION".
	Class    string
	Message  string
	Position Position
	// Cause is what the format's %w verb wrapped, if anything.
	Cause error
}

// New makes an error that reaches Python as this exception, with Spark's error
// class. The format follows fmt.Errorf.
func (x Exception) New(class, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Exception: x, Class: class, Message: err.Error(), Cause: errors.Unwrap(err)}
}

// NotSupported refuses, by name, something that Spark has and Tarn lacks.
func NotSupported(format string, args ...any) *Error {
	return Unsupported.New("UNSUPPORTED_FEATURE", "Tarn does not support %s.", fmt.Sprintf(format, args...))
}

func (e *Error) Error() string {
	text := e.Message
	if e.Class != "" {
		text = "[" + e.Class + "] " + text
	}
	if e.Position.Line > 0 {
		text += fmt.Sprintf(" (line %d, pos %d)", e.Position.Line, e.Position.Column)
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

// Reclassed gives err the class to, if its class is from or a subclass of that.
func Reclassed(err error, from, to string) error {
	if e, ok := errors.AsType[*Error](err); ok && strings.HasPrefix(e.Class+".", from+".") {
		e.Class = to
	}
	return err
}

// At gives err a position, unless it has one or is not an *Error.
func At(err error, position Position) error {
	if e, ok := errors.AsType[*Error](err); ok && e.Position.Line == 0 {
		e.Position = position
	}
	return err
}

// ClassOf returns the error class of err, or "".
func ClassOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	return ""
}
