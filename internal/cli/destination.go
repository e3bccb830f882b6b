package cli

import (
	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/service"
)

// addTo gives a command the flag that chooses a registry in place of the deployment's ECR.
func (a *app) addTo(command *cobra.Command) {
	command.Flags().StringVar(&a.target.To, "to", "", "the mirror is the registry at this `host`, rather than the deployment's ECR")
}

// addToAndState is addTo for a command that reads the mirror's records.
func (a *app) addToAndState(command *cobra.Command) {
	a.addTo(command)
	a.addState(command)
}

func (a *app) addState(command *cobra.Command) {
	command.Flags().StringVar(&a.target.State, "state", "", "with --to: the `folder` for records that the registry will not take")
}

// namesARegistry reports whether either flag was given, for the commands that take them only for images.
func (a *app) namesARegistry() bool { return a.target.To != "" || a.target.State != "" }

// withImages opens the mirror that those flags choose, for the length of a command.
func (a *app) withImages(command func(*service.Images) error) error {
	images, err := a.service.Images()
	if err != nil {
		return err
	}
	defer images.Close()
	return command(images)
}

// printRun does a run of the mirror, and prints it.
func (a *app) printRun(do func(*service.Images) (service.Run, error)) error {
	return a.withImages(func(images *service.Images) error {
		run, err := do(images)
		if err != nil {
			return err
		}
		return a.view.Run(run, a.all)
	})
}
