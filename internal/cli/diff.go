package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer/zipdiff"
)

func (a *app) diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "diff LAYER [FROM [TO]] | A.zip B.zip", Short: "Show the packages and files that changed", Args: cobra.RangeArgs(1, 3),
		Long: "Compares two versions of a layer, as the home region numbers them, or two zips, which needs no deployment.\n" +
			"The default is the previous version against the current one; after a rollback, the current one against the one that was left.\n" +
			"It exits 0 whether or not they differ.\n\n" +
			"Packages are read from the metadata of Python distributions, npm packages, jars, gems and Go programs. Other files are " +
			"grouped by folder. Two zips are compared as they are, with no repairs.\n\n" +
			"Names and versions are the zip's own claims. A jar or program inside another package is not opened.\n\n" +
			"With --json it prints `same`, and every path under `packages` or `folders`. Bytecode is listed if it alone changed; " +
			"otherwise it is counted, in `recompiled` or `caches`.",
		Example: "  restock diff fonts\n  restock diff fonts 7 9\n  restock diff old.zip new.zip",
		RunE: func(cmd *cobra.Command, args []string) error {
			if config.ValidLayerName(args[0]) {
				return a.diffVersions(cmd.Context(), args[0], args[1:])
			}
			if len(args) != 2 {
				return usagef("%q is not a layer name; give a layer, or two zips", args[0])
			}
			return a.diffZips(cmd.Context(), args[0], args[1])
		},
	}
	a.addAll(command, "list every package, folder and file that changed")
	return command
}

func (a *app) diffVersions(ctx context.Context, name string, args []string) error {
	var numbers [2]int64
	for i, arg := range args {
		number, err := strconv.ParseInt(arg, 10, 64)
		if err != nil || number < 1 {
			return usagef("%q is not a version number; if %s is a zip, write it as ./%[2]s", arg, name)
		}
		numbers[i] = number
	}
	d, err := a.service.Deployment(ctx)
	if err != nil {
		return err
	}
	diff, err := d.Diff(ctx, name, numbers[0], numbers[1])
	if err != nil {
		return err
	}
	return a.view.LayerDiff(diff, a.all)
}

func (a *app) diffZips(ctx context.Context, from, to string) error {
	before, err := readDiffSide(ctx, from)
	if err != nil {
		return err
	}
	after, err := readDiffSide(ctx, to)
	if err != nil {
		return err
	}
	return a.view.ZipDiff(zipdiff.NewReport(before, after), a.all)
}

func readDiffSide(ctx context.Context, path string) (zipdiff.Side, error) {
	f, size, err := openZip(path)
	if err != nil {
		return zipdiff.Side{}, err
	}
	defer f.Close()
	return zipdiff.ReadSide(ctx, path, f, size)
}
