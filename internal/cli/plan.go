package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/service"
)

func (a *app) planCommand() *cobra.Command {
	var destroy, ifDeployed bool
	command := &cobra.Command{
		Use: "plan", Short: "Show what a mirror run, or a destroy, would do", Args: cobra.NoArgs,
		Long: "Shows what a run of the configuration file would change, and counts the rest. It writes nothing, and pulls nothing. " +
			"It fails if a deploy would refuse a repository that is not this deployment's. " +
			"With --destroy it reads the mirror's manifests, and asks upstream which images could be copied again. " +
			"After a destroy, that lists the repositories that were kept, and why.\n\n" +
			"It works before the first deploy. With --json, `obstacles` has the repositories that a deploy would refuse, and " +
			"`summary.skipped` counts tags left for a reason, such as held or unsupported.",
		Example: "  restock plan\n  restock plan --all\n  restock plan --to registry.example.com\n  restock plan --destroy",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if destroy {
				return a.planDestroy(cmd.Context(), ifDeployed)
			}
			return a.withImages(func(images *service.Images) error {
				planned, err := images.Plan(cmd.Context())
				if err != nil {
					return err
				}
				return a.view.Plan(planned, a.all)
			})
		},
	}
	a.addToAndState(command)
	a.addAll(command, "list every tag, with its source and full digests; with --destroy, every row")
	command.Flags().BoolVar(&destroy, "destroy", false, "list what a destroy would delete and keep")
	command.Flags().BoolVar(&ifDeployed, "if-deployed", false, "with --destroy: succeed if there is no deployment")
	return command
}

func (a *app) planDestroy(ctx context.Context, ifDeployed bool) error {
	if a.namesARegistry() {
		return usagef("--destroy is about a deployment; leave out --to and --state")
	}
	planned, err := a.service.PlanDestroy(ctx)
	if ifDeployed && errors.Is(err, service.ErrNotDeployed) {
		err = nil
	}
	if len(planned.Items) == 0 && err != nil {
		return err
	}
	return errors.Join(err, a.view.Destroy(planned, a.all))
}
