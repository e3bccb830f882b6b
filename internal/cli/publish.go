package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/service"
)

func (a *app) publishCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use: "publish LAYER [ZIP]", Short: "Upload a zip, wait, and print the layer's ARNs", Args: cobra.RangeArgs(1, 2),
		Long: "Makes the stored zip current now, after uploading ZIP if it is given. " +
			"It prints one ARN for each region, or exits 1 with the refusal.\n\n" +
			"With --json, `published` says whether any region's version changed, `changes` sums up a new release, and `pending` says " +
			"that changed settings wait for another upload or --force.",
		Example: "  restock publish fonts build/fonts.zip\n  restock publish fonts --force",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), args[0]
			if strings.HasSuffix(name, ".zip") {
				return usagef("the layer's name comes before the zip: %s", a.target.Command("publish", "LAYER", name))
			}
			d, err := a.deploymentOf(ctx, name)
			if err != nil {
				return err
			}
			var published service.Published
			if len(args) == 1 {
				published, err = d.Publish(ctx, name, force)
			} else {
				a.service.NoteNearName(ctx, d, name)
				published, err = publishFile(ctx, d, name, args[1], force)
			}
			if err != nil {
				return err
			}
			return a.view.Published(published, d.AWS.Region)
		},
	}
	command.Flags().BoolVar(&force, "force", false, "publish a version even if nothing has changed")
	return command
}

func publishFile(ctx context.Context, d *service.Deployment, name, path string, force bool) (service.Published, error) {
	f, size, err := openZip(path)
	if err != nil {
		return service.Published{}, err
	}
	defer f.Close()
	return d.PublishZip(ctx, name, io.NewSectionReader(f, 0, size), force)
}

// deploymentOf checks a layer's name, and finds the deployment.
func (a *app) deploymentOf(ctx context.Context, layer string) (*service.Deployment, error) {
	if err := checkLayerName(layer); err != nil {
		return nil, err
	}
	return a.service.Layers(ctx)
}

func checkLayerName(name string) error {
	if config.ValidLayerName(name) {
		return nil
	}
	return usagef("%q is not a layer name; use up to %d letters, digits, dashes and underscores", name, config.MaxLayerName)
}
