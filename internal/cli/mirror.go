package cli

import (
	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/service"
)

func (a *app) mirrorCommand() *cobra.Command {
	var options mirror.Options
	command := &cobra.Command{
		Use: "mirror [IMAGE...]", Short: "Mirror now: through the deployment, or from this process with --to",
		Long: "IMAGE limits the run to one repository or tag, and requests it if it is not configured. " +
			"With --to it uses Docker's stored logins, and no daemon. If it is stopped, the next run goes on from there.\n\n" +
			"A tag that is blocked, or waits for minAge, fails the run only if you name it. With --json, `summary.skipped` counts " +
			"tags left for a reason, such as held or unsupported, and `regions` has the further regions.",
		Example: "  restock mirror\n  restock mirror grafana/grafana:9.0.5\n  restock mirror --to registry.example.com",
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Force && len(args) == 0 {
				return usagef("--force needs an IMAGE to take")
			}
			return a.printRun(func(images *service.Images) (service.Run, error) {
				if len(args) > 0 {
					return images.SyncNamed(cmd.Context(), args, options)
				}
				return images.SyncAll(cmd.Context(), options.Recheck)
			})
		},
	}
	a.addToAndState(command)
	a.addAll(command, "list every tag that changed, was skipped or failed, however many")
	command.Flags().BoolVar(&options.Force, "force", false, "take IMAGE without waiting for minAge; signers and blocks still apply")
	command.Flags().BoolVar(&options.Recheck, "recheck", false, "look for new signatures now, rather than twice a day")
	return command
}
