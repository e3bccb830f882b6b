package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/layer/rollout"
)

func (a *app) rolloutCommand() *cobra.Command {
	var options rollout.Options
	command := &cobra.Command{
		Use: "rollout LAYER", Short: "Move functions to a layer's current version; without --apply, only list them", Args: cobra.ExactArgs(1),
		Long: "Replaces that one layer in each function's $LATEST, with your own rights, and waits for the updates. " +
			"An alias that you name gets that change alone, through a published version. " +
			"With --apply it exits 1 if anything was skipped or failed. Running it again finishes the job.\n\n" +
			"With --json, each of `functions` has region, function, from, to, reason and an action: move, moved, current, skip or " +
			"failed. Each of `aliases` also has alias, fromFunctionVersion and toFunctionVersion. Beside them are `staying`, `behind` " +
			"and `problems`.",
		Example: "  restock rollout fonts\n  restock rollout fonts --tag env=dev --apply\n  restock rollout fonts --alias live --apply",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(checkVersionFlag(cmd, options.Version), options.Validate()); err != nil {
				return err
			}
			options.BeforeMove = a.view.BeforeMove
			ctx, name := cmd.Context(), args[0]
			d, err := a.deploymentOf(ctx, name)
			if err != nil {
				return err
			}
			result, err := d.Rollout(ctx, name, options)
			if err != nil {
				return err
			}
			return a.view.Rollout(result, a.all)
		},
	}
	command.Flags().StringArrayVar(&options.Functions, "function", nil,
		"only this `function`: a name, in every region, or an ARN; may be repeated")
	command.Flags().StringArrayVar(&options.Tags, "tag", nil, "only functions with this tag, as `KEY=VALUE`; if repeated, all must match")
	command.Flags().StringArrayVar(&options.Aliases, "alias", nil, "also move the alias with this `name`; may be repeated")
	command.Flags().Int64Var(&options.Version, "version", 0, "go to this version `number`, as the home region counts, not the current one")
	command.Flags().BoolVar(&options.Apply, "apply", false, "really update the functions")
	a.addAll(command, everyUserHelp)
	return command
}
