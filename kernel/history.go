package kernel

import (
	"regexp"
	"slices"
	"strings"
)

// history holds the code of each counted cell. It is never written to disk, since cells hold secrets.
type history []string

// historySession is the number of the one session that a kernel remembers.
const historySession = 1

type historyQuery struct {
	Access  string `json:"hist_access_type"`
	Output  bool
	Session int
	Start   int
	Stop    int
	N       *int
	Pattern string
	Unique  bool
}

// find returns the protocol's (session, line, input) entries, oldest first.
func (h history) find(query historyQuery) [][]any {
	wanted := query.filter()
	entries, seen := [][]any{}, map[string]bool{}
	for i, code := range slices.Backward(h) {
		if query.Access != "range" && query.N != nil && len(entries) >= *query.N {
			break
		}
		if !wanted(i+1, code) || query.Unique && seen[code] {
			continue
		}
		seen[code] = true
		var input any = code
		if query.Output {
			input = []any{code, nil}
		}
		entries = append(entries, []any{historySession, i + 1, input})
	}
	slices.Reverse(entries)
	return entries
}

func (q historyQuery) filter() func(line int, code string) bool {
	switch {
	case q.Access == "range":
		current := q.Session == 0 || q.Session == historySession
		return func(line int, _ string) bool { return current && line >= q.Start && (q.Stop == 0 || line < q.Stop) }
	case q.Access == "search" && q.Pattern != "":
		expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(q.Pattern))
		glob, err := regexp.Compile("(?s)^" + expression + "$")
		return func(_ int, code string) bool { return err == nil && glob.MatchString(code) }
	}
	return func(int, string) bool { return true }
}
