package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/service/status"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "status [NAME]", Short: "Sum up the deployment or mirror in one screen, and last what needs a person", Args: cobra.MaximumNArgs(1),
		Long: "NAME is a layer, a repository or REPOSITORY:TAG, and shows its full digests and history. " +
			"It exits 1 when something needs a person.\n\n" +
			"With --to there is no schedule, so no run is overdue, and CHECKED may be the last run that changed something. The JSON " +
			"then has `registry` in place of `region`, `bucket` and `jobs`.",
		Example: "  restock status\n  restock status --all\n  restock status fonts\n  restock status --json\n  restock status --to registry.example.com",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withImages(func(images *service.Images) error {
				name := strings.Join(args, "")
				report, err := status.Of(cmd.Context(), images.Mirror, name)
				if err != nil {
					return err
				}
				if name != "" {
					return a.view.StatusOfOne(report, a.all)
				}
				return a.view.Status(report, a.all)
			})
		},
	}
	a.addAll(command, "show every layer, image and notice; with NAME, its whole history")
	a.addToAndState(command)
	return command
}
