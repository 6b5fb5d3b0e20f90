package session

import (
	"maps"
	"strings"

	"tarn/dataframe/function"
	"tarn/dataframe/udf"
)

// Python returns the workers that run Python functions. It is nil if the engine has none.
func (a *Action) Python() udf.Workers { return a.engine.config.Python }

// RegisterFunction makes a Python function callable from this session's SQL. It hides a built-in one of that name.
func (a *Action) RegisterFunction(f *udf.Function) error {
	definition, err := f.Definition()
	if err != nil {
		return err
	}
	s := a.session
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := map[string]*function.Definition{}
	maps.Copy(changed, s.functions)
	changed[strings.ToLower(f.Name)] = definition
	s.functions = changed
	return nil
}

// Function returns the registered function with a lower-case name, or nil.
func (a *Action) Function(name string) *function.Definition { return a.registered()[name] }

func (a *Action) registered() map[string]*function.Definition {
	a.session.mu.Lock()
	defer a.session.mu.Unlock()
	return a.session.functions
}
