package cli

import "github.com/spf13/cobra"

func (a *app) adoptCommand() *cobra.Command {
	var apply bool
	command := &cobra.Command{
		Use: "adopt", Short: "Take over ECR repositories that another tool has filled", Args: cobra.NoArgs,
		Long: "Finds the configured repositories that exist and are no deployment's, in every region, " +
			"and says what a deploy and a destroy would do to them. With --apply it tags them as this deployment's, with your rights. " +
			"It needs no deployment, and never takes another deployment's repository.\n\n" +
			"With --json, each of `repositories` has a `standing`: absent, owned, unowned or taken. One that was unowned has a " +
			"`forecast`.",
		Example: "  restock adopt\n  restock adopt --apply",
		RunE: func(cmd *cobra.Command, _ []string) error {
			adoption, err := a.service.Adopt(cmd.Context(), apply)
			if err != nil {
				return err
			}
			return a.view.Adoption(adoption)
		},
	}
	command.Flags().BoolVar(&apply, "apply", false, "tag the repositories; without it, nothing is changed")
	return command
}
