// Package python runs the CPython child that executes Python cells, and makes
// the environment that it runs in. Start at Runner for cells and at Prepare for
// the environment; the Python side is under runtime/.
package python

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

//go:embed requirements.txt
var requirementsFile string

// oldestPython is the oldest interpreter that the PySpark client runs on.
const oldestPython = "3.10"

func requirements() []string {
	var names []string
	for line := range strings.Lines(requirementsFile) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			names = append(names, line)
		}
	}
	return names
}

// Environment is an interpreter that has what a kernel needs.
type Environment struct {
	Interpreter string
	// Private reports whether Tarn made the environment, and so may install into it.
	Private bool
}

// Prepare finds the interpreter for kernels: TARN_PYTHON, else the environment
// that Tarn is installed in if that has PySpark, else a private one. It makes
// the private one on first use, reporting to progress, and is offline afterwards.
func Prepare(ctx context.Context, progress io.Writer) (Environment, error) {
	if name := os.Getenv("TARN_PYTHON"); name != "" {
		path, err := exec.LookPath(name)
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err != nil {
			return Environment{}, fmt.Errorf("TARN_PYTHON must name a Python interpreter: %w. Unset it to let Tarn make its own environment", err)
		}
		return Environment{Interpreter: path}, nil
	}
	if executable, err := os.Executable(); err == nil {
		root := filepath.Dir(filepath.Dir(executable))
		if found, _ := filepath.Glob(filepath.Join(root, sitePackages, "pyspark")); found != nil {
			if path, err := exec.LookPath(filepath.Join(root, venvInterpreter)); err == nil {
				return Environment{Interpreter: path}, nil
			}
		}
	}
	return preparePrivate(ctx, progress)
}

// Check imports what a kernel would, so that a missing package shows now and not in a notebook.
func (e Environment) Check(ctx context.Context) error {
	imports := "import comm, IPython, matplotlib_inline, pyspark.sql.connect.session"
	if output, err := exec.CommandContext(ctx, e.Interpreter, "-c", imports).CombinedOutput(); err != nil {
		lines := strings.Split(strings.TrimSpace(string(output)), "\n")
		return fmt.Errorf("%s cannot run notebooks (%w): %s\n%s", e.Interpreter, err, lines[len(lines)-1], e.advice())
	}
	return nil
}

// FetchDelta installs Delta Lake's Python package, which the first `import delta` would otherwise wait for.
func (e Environment) FetchDelta(ctx context.Context, progress io.Writer) error {
	runtime, err := unpackRuntime()
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, e.Interpreter, filepath.Join(runtime, "tarn_kernel", "delta_package.py"))
	command.Stderr = progress
	return command.Run()
}

func (e Environment) advice() string {
	if e.Private {
		return "Remove " + filepath.Dir(filepath.Dir(e.Interpreter)) + ", and Tarn will set it up afresh."
	}
	return "If it lacks a package, run: " + installAdvice(e.Interpreter)
}

// Lab returns an interpreter that can run JupyterLab: this one if it has it, else
// the private one, where JupyterLab is installed on first use.
func (e Environment) Lab(ctx context.Context, progress io.Writer) (string, error) {
	if !e.Private && exec.CommandContext(ctx, e.Interpreter, "-c", "import jupyterlab").Run() == nil {
		return e.Interpreter, nil
	}
	private, err := preparePrivate(ctx, progress)
	if err != nil {
		return "", err
	}
	root := filepath.Dir(filepath.Dir(private.Interpreter))
	return private.Interpreter, once(ctx, root, "jupyterlab", progress, func() error {
		fmt.Fprintf(progress, "Installing JupyterLab in %s. This happens once.\n", root)
		return firstThatWorks(ctx, progress, func(using installer) error {
			return using.install(ctx, root, []string{"jupyterlab>=4,<5"}, progress)
		})
	})
}

func cacheFolder() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("Tarn needs a cache folder for its Python files: %w", err)
	}
	folder := filepath.Join(base, "tarn")
	return folder, os.MkdirAll(folder, 0o700)
}

func preparePrivate(ctx context.Context, progress io.Writer) (Environment, error) {
	cache, err := cacheFolder()
	if err != nil {
		return Environment{}, err
	}
	digest := sha256.Sum256([]byte(strings.Join(requirements(), "\n")))
	root := filepath.Join(cache, fmt.Sprintf("python-%x", digest[:4]))
	return Environment{Interpreter: filepath.Join(root, venvInterpreter), Private: true}, once(ctx, root, "kernel", progress, func() error {
		fmt.Fprintf(progress, "Setting up Python for Tarn in %s. This happens once, and needs the network.\n", root)
		return firstThatWorks(ctx, progress, func(using installer) error {
			// Whatever is here was left by a set-up that did not finish.
			if err := os.RemoveAll(root); err != nil {
				return err
			}
			if err := using.create(ctx, root, progress); err != nil {
				return err
			}
			return using.install(ctx, root, requirements(), progress)
		})
	})
}

// once runs step unless some process has completed it in the environment at root.
// The marker is written last, so a set-up that is killed is done again.
func once(ctx context.Context, root, name string, progress io.Writer, step func() error) error {
	marker := filepath.Join(root, "tarn-has-"+name)
	done := func() bool {
		_, markerErr := os.Stat(marker)
		// The interpreter is a link, which an upgrade of the system's Python can break.
		_, interpreterErr := os.Stat(filepath.Join(root, venvInterpreter))
		return markerErr == nil && interpreterErr == nil
	}
	if done() {
		return nil
	}
	lock := flock.New(root + ".lock")
	defer lock.Close()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintln(progress, "Waiting for another Tarn to finish setting up Python.")
		_, err = lock.TryLockContext(ctx, lockPollInterval)
	}
	if err != nil || done() {
		return err
	}
	if err := step(); err != nil {
		return err
	}
	return os.WriteFile(marker, nil, 0o600)
}

// firstThatWorks tries uv, which is many times quicker, and then pip, because
// only pip reads a company's pip.conf.
func firstThatWorks(ctx context.Context, progress io.Writer, step func(installer) error) error {
	var failures []error
	for _, using := range []installer{uv{}, pip{}} {
		err := step(using)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if !errors.Is(err, exec.ErrNotFound) {
			fmt.Fprintln(progress, err)
		}
		failures = append(failures, err)
	}
	return fmt.Errorf("Tarn could not set up Python:\n%w\nThe set-up needs the network, and either uv or Python %s or later with venv. "+
		"Or set TARN_PYTHON to an interpreter of your own, prepared with: %s", errors.Join(failures...), oldestPython, installAdvice("python"))
}

func installAdvice(interpreter string) string {
	words := slices.Concat([]string{interpreter, "-m", "pip", "install"}, requirements())
	for i, word := range words {
		if strings.ContainsAny(word, "<> ") {
			words[i] = `"` + word + `"`
		}
	}
	return strings.Join(words, " ")
}
