package kernelspec

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// UserFolder returns the Jupyter data folder of this user, by jupyter_core's rules.
func UserFolder() (string, error) {
	if folder := os.Getenv("JUPYTER_DATA_DIR"); folder != "" {
		return folder, nil
	}
	home, err := os.UserHomeDir()
	switch runtime.GOOS {
	case "darwin":
		return filepath.Join(home, "Library", "Jupyter"), err
	case "windows":
		return filepath.Join(os.Getenv("APPDATA"), "jupyter"), err
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "jupyter"), err
}

// PrefixFolder returns the Jupyter data folder of the environment at prefix.
func PrefixFolder(prefix string) string { return filepath.Join(prefix, "share", "jupyter") }

// ActivePrefix returns the Python environment that is active, else the one that holds the jupyter command.
func ActivePrefix() (string, error) {
	if prefix := cmp.Or(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")); prefix != "" {
		return prefix, nil
	}
	if jupyter, err := exec.LookPath("jupyter"); err == nil {
		prefix := filepath.Dir(filepath.Dir(jupyter))
		if _, err := os.Stat(filepath.Join(prefix, "lib")); err == nil {
			return prefix, nil
		}
	}
	return "", errors.New("no Python environment is active; activate the one that has Jupyter, or give its folder with --prefix")
}

// searchPath lists the data folders where Jupyter looks for kernels.
func searchPath() []string {
	folders := filepath.SplitList(os.Getenv("JUPYTER_PATH"))
	if user, err := UserFolder(); err == nil {
		folders = append(folders, user)
	}
	if prefix, err := ActivePrefix(); err == nil {
		folders = append(folders, PrefixFolder(prefix))
	}
	if runtime.GOOS == "windows" {
		return append(folders, filepath.Join(os.Getenv("PROGRAMDATA"), "jupyter"))
	}
	return append(folders, PrefixFolder("/usr/local"), PrefixFolder("/usr"))
}
