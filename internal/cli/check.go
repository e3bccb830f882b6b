package cli

import (
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/zipcheck"
)

func openZip(path string) (*os.File, int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, usagef("%s: %w", path, text.FileError(err))
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = f.Close()
		return nil, 0, usagef("%s is not a file; give a zip, as `zip -ry layer.zip python` makes", path)
	}
	return f, info.Size(), nil
}

func (a *app) checkCommand() *cobra.Command {
	var flags zipcheck.Options
	var name string
	command := &cobra.Command{
		Use: "check ZIP", Short: "Check a zip as the publisher would", Args: cobra.ExactArgs(1),
		Long: "It needs no deployment, and exits 1 if the publisher would refuse the zip. --layer uses that layer's settings, --config " +
			"alone uses layers.defaults, and the other flags override them.\n\n" +
			"With --json it prints `digest` and `findings`. docs/findings.md lists their codes.",
		Example: "  restock check layer.zip --runtime python3.13 --arch arm64\n  restock check layer.zip --layer fonts",
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, runtime := range flags.Runtimes {
				if !config.ValidRuntime(runtime) {
					return usagef("--runtime %q is not a Lambda runtime; write it like python3.13 or nodejs22.x", runtime)
				}
			}
			for _, arch := range flags.Architectures {
				if !config.ValidArchitecture(arch) {
					return usagef("--arch %q is not a Lambda architecture; use arm64 or x86_64", arch)
				}
			}
			options, err := a.checkOptions(cmd, name, flags)
			if err != nil {
				return err
			}
			for _, runtime := range options.Runtimes {
				if doubt := config.DoubtRuntime(runtime); doubt != "" {
					a.view.Warn(doubt)
				}
			}
			f, size, err := openZip(args[0])
			if err != nil {
				return err
			}
			defer f.Close()
			return a.view.Checked(args[0], zipcheck.Check(f, size, options))
		},
	}
	command.Flags().StringVar(&name, "layer", "", "use the configured settings of the layer with this `name`")
	command.Flags().StringSliceVar(&flags.Runtimes, "runtime", nil, "a `runtime` that the layer is for")
	command.Flags().StringSliceVar(&flags.Architectures, "arch", nil, "an `architecture` that it is for: arm64 or x86_64")
	command.Flags().BoolVar(&flags.NoRepair, "no-repair", false, "judge it as with repair: false")
	return command
}

// checkOptions lays the flags that were given over the configured settings.
// The configuration is read only if --layer or --config asks for it.
func (a *app) checkOptions(cmd *cobra.Command, name string, flags zipcheck.Options) (zipcheck.Options, error) {
	given := cmd.Flags().Changed
	if !given("layer") && !given("config") {
		return flags, nil
	}
	if given("layer") {
		if err := checkLayerName(name); err != nil {
			return flags, err
		}
	}
	cfg, err := a.service.Config()
	if err != nil {
		return flags, err
	}
	spec := cfg.Layers.ForName(name)
	named := slices.Sorted(maps.Keys(cfg.Layers.Named))
	if !spec.Named && len(named) > 0 { // no error, since a layer need not be named
		a.view.UsingDefaults(name, named)
	}
	options := layer.CheckOptions(spec)
	if given("runtime") {
		options.Runtimes = flags.Runtimes
	}
	if given("arch") {
		options.Architectures = flags.Architectures
	}
	if given("no-repair") {
		options.NoRepair = flags.NoRepair
	}
	return options, nil
}
