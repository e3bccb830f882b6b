package cli

import (
	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/service"
)

const includeSharedHelp = "also delete shared versions; functions in other accounts keep running, but cannot be deployed with them again"

const everySparedHelp = "list all that is spared, each with its reason"

func (a *app) pruneCommand() *cobra.Command {
	var options service.PruneOptions
	var images bool
	var pruning imagePruning
	command := &cobra.Command{
		Use: "prune [LAYER...]", Short: "Delete old layer versions, or unwanted --images; without --apply, only list them",
		Long: "Deletes versions beyond each layer's `keep`, except those that are current, previous, held, shared, in use or not restock's. " +
			"With --images it takes repositories, and deletes what they no longer need, with your own rights.\n\n" +
			"With --images and --json, `deleted` is true once an image is gone from every region, " +
			"and `deletedIn` has the further regions that it is gone from. " +
			"`uncheckedRegions` has those in which restock could not tell what is in use, and so deleted nothing.",
		Example: "  restock prune\n  restock prune fonts --keep 5 --apply\n  kubectl get pods -A -o json | restock prune --images --in-use -",
		RunE: func(cmd *cobra.Command, names []string) error {
			if images && cmd.Flags().Changed("keep") {
				return usagef("--keep is for layers; with --images, use --older-than")
			}
			if images && options.IncludeShared {
				return usagef("--include-shared is for layers; leave it out, or leave out --images")
			}
			if images {
				pruning.Apply = options.Apply
				return a.pruneImages(cmd.Context(), names, pruning)
			}
			for _, flag := range []string{"older-than", "in-use", "only-copies", "unshared", "to", "state"} {
				if cmd.Flags().Changed(flag) {
					return usagef("--%s goes with --images", flag)
				}
			}
			if cmd.Flags().Changed("keep") && options.Keep < 1 {
				return usagef("--keep %d is too low; use 1 or more", options.Keep)
			}
			d, err := a.service.Layers(cmd.Context())
			if err != nil {
				return err
			}
			pruned, err := d.PruneLayers(cmd.Context(), names, options)
			if err != nil {
				return err
			}
			return a.view.PrunedLayers(pruned, a.all)
		},
	}
	command.Flags().IntVar(&options.Keep, "keep", 0, "keep this `number` of the newest versions, whatever is configured")
	command.Flags().BoolVar(&options.Apply, "apply", false, "really delete")
	command.Flags().BoolVar(&options.IncludeShared, "include-shared", false, includeSharedHelp)
	command.Flags().BoolVar(&images, "images", false, "prune the mirror's images, and no layers")
	command.Flags().StringVar(&pruning.olderThan, "older-than", "30d", "with --images: what has been neither wanted nor pulled for this `duration`")
	command.Flags().StringArrayVar(&pruning.inUse, "in-use", nil, "with --images: spare every image named in this `path`")
	command.Flags().BoolVar(&pruning.OnlyCopies, "only-copies", false, "with --images: also delete what upstream no longer serves, or cannot be asked about")
	command.Flags().BoolVar(&pruning.Unshared, "unshared", false, "with --images and --to: no other project wants tags in these repositories")
	a.addToAndState(command)
	a.addAll(command, everySparedHelp)
	return command
}
