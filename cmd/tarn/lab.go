package main

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"tarn/kernelspec"
)

// labExitTimeout is how long JupyterLab has to shut its kernels down.
const labExitTimeout = 15 * time.Second

func labCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "lab [JUPYTERLAB_ARGUMENT]...",
		Short:              "Set up what is missing, register the kernel and open JupyterLab",
		Example:            "  tarn lab notebooks/nyc_taxi_streaming.ipynb\n  tarn lab --no-browser --port 9999",
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			if slices.Contains(args, "-h") || slices.Contains(args, "--help") {
				return command.Help()
			}
			// Ctrl-C ends the set-up. After that it is for JupyterLab, which shares the terminal and asks first.
			setUp, stop := untilInterrupt(command)
			defer stop()
			environment, err := install(setUp, "")
			if err != nil {
				return err
			}
			interpreter, err := environment.Lab(setUp, os.Stderr)
			if err != nil {
				return err
			}
			args = append([]string{"-m", "jupyterlab", "--MappingKernelManager.default_kernel_name=" + kernelspec.Name}, args...)
			lab := exec.CommandContext(command.Context(), interpreter, args...)
			lab.Stdin, lab.Stdout, lab.Stderr = os.Stdin, os.Stdout, os.Stderr
			lab.Cancel, lab.WaitDelay = func() error { return lab.Process.Signal(syscall.SIGTERM) }, labExitTimeout
			if err := lab.Run(); !errors.Is(err, command.Context().Err()) {
				return err
			}
			return nil
		},
	}
}
