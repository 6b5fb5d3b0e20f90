package function

import (
	"tarn/dataframe/types"
	"tarn/dataframe/vector"
)

// Flag returns argument i, which must be a constant BOOLEAN. NULL, or no such argument, is false.
func (c *Call) Flag(i int) (bool, error) {
	if i >= len(c.Args) {
		return false, nil
	}
	if c.Args[i].Lambda != nil || c.Args[i].Type.Kind != types.KindBoolean {
		return false, c.Mismatch("UNEXPECTED_INPUT_TYPE", "argument %d must be BOOLEAN", i+1)
	}
	value, err := c.Constant(i)
	return err == nil && !value.IsNull(0) && vector.Get[bool](value, 0), err
}
