package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/service"
)

func (a *app) retireCommand() *cobra.Command {
	var options service.RetireOptions
	command := &cobra.Command{
		Use: "retire LAYER", Short: "End a layer; without --apply, only list what would go", Args: cobra.ExactArgs(1),
		Long: "Deletes the layer's pointers, its staged zips, and the versions that restock published, except those in use or shared. " +
			"Your zip stays, and the layer stays retired until another one is uploaded.",
		Example: "  restock retire reqeusts\n  restock retire reqeusts --apply",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), args[0]
			d, err := a.deploymentOf(ctx, name)
			if err != nil {
				return err
			}
			result, err := d.Retire(ctx, name, options)
			if err != nil && len(result.Parts) == 0 {
				return err
			}
			return errors.Join(err, a.view.Retired(name, result, options, err, a.all))
		},
	}
	command.Flags().BoolVar(&options.Apply, "apply", false, "really delete")
	command.Flags().BoolVar(&options.IncludeShared, "include-shared", false, includeSharedHelp)
	a.addAll(command, everySparedHelp)
	return command
}
