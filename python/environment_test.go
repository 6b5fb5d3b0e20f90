//go:build unix

package python

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// fakeUV makes an environment as uv would, and logs each call. Installing fails while the file "offline" exists.
const fakeUV = `#!/bin/sh
echo "$1" >> "$HOME/calls"
for root; do :; done
if [ "$1" = venv ]; then
	/bin/mkdir "$root" "$root/bin" && : > "$root/bin/python"
elif [ -e "$HOME/offline" ]; then
	echo "no route to the index" >&2; exit 1
else
	/bin/sleep 0.2
fi
`

func fakeMachine(t *testing.T) (home string, calls func() string) {
	home = t.TempDir()
	for name, value := range map[string]string{"HOME": home, "XDG_CACHE_HOME": home, "PATH": home, "TARN_PYTHON": ""} {
		t.Setenv(name, value)
	}
	if err := os.WriteFile(filepath.Join(home, "uv"), []byte(fakeUV), 0o755); err != nil {
		t.Fatal(err)
	}
	return home, func() string {
		text, _ := os.ReadFile(filepath.Join(home, "calls"))
		return strings.Join(strings.Fields(string(text)), " ")
	}
}

func TestConcurrentFirstUseSetsUpOnce(t *testing.T) {
	_, calls := fakeMachine(t)
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			if environment, err := Prepare(t.Context(), io.Discard); err != nil || !environment.Private {
				t.Error(environment, err)
			}
		})
	}
	users.Wait()
	var progress strings.Builder
	if _, err := Prepare(t.Context(), &progress); err != nil || progress.Len() > 0 || calls() != "venv pip" {
		t.Errorf("uv was called for %q, and a later use said %q, %v", calls(), progress.String(), err)
	}
}

func TestAFailedSetUpSaysWhyAndIsDoneAgain(t *testing.T) {
	home, calls := fakeMachine(t)
	offline := filepath.Join(home, "offline")
	if err := os.WriteFile(offline, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var progress strings.Builder
	_, err := Prepare(t.Context(), &progress)
	if err == nil || !strings.Contains(err.Error(), "TARN_PYTHON") || !strings.Contains(progress.String(), "no route") {
		t.Errorf("got %v after %q", err, progress.String())
	}
	if err := os.Remove(offline); err != nil {
		t.Fatal(err)
	}
	if _, err := Prepare(t.Context(), io.Discard); err != nil || calls() != "venv pip venv pip" {
		t.Errorf("uv was called for %q; %v", calls(), err)
	}
}

func TestAMissingTarnPythonIsNotReplacedSilently(t *testing.T) {
	_, calls := fakeMachine(t)
	t.Setenv("TARN_PYTHON", "/no/such/python")
	if _, err := Prepare(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "/no/such/python") || calls() != "" {
		t.Errorf("got %v, and uv was called for %q", err, calls())
	}
}
