package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/service"
)

func (a *app) verifyCommand() *cobra.Command {
	var m manifests
	var options service.VerifyOptions
	command := &cobra.Command{
		Use: "verify PATH...", Short: "Fail unless every image in the manifests is mirrored", Args: cobra.MinimumNArgs(1),
		Long: "Takes what `restock scan` takes. Without --copy it only reads, and only from the mirror.\n\n" +
			"It checks each image and chart, with its pinned digest, in every region. It also fails on empty input, and on what may " +
			"hold an image and cannot be read. Doubtful references do not fail it.\n\n" +
			"The regions are the configuration file's, or else the deployment's. If it can read neither, it needs --region.\n\n" +
			"With --json it prints those under `unchecked` and `doubtful`, the charts under `charts`, and the regions that lack an " +
			"image under `missingIn`.",
		Example: "  helm template grafana ./grafana | restock verify - --platform linux/arm64",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if options.Force && !options.Copy {
				return usagef("--force goes with --copy")
			}
			for _, platform := range options.Platforms {
				if !config.ValidPlatform(platform) {
					return usagef("--platform %q is not a platform; write it like linux/arm64", platform)
				}
			}
			return a.withImages(func(images *service.Images) error {
				verifier := images.Verifier(options)
				m.Fetch = verifier.Fetch
				found, err := a.readManifests(cmd.Context(), &m, paths)
				if err != nil {
					return err
				}
				if found.Empty() && len(found.Unchecked) == 0 {
					return errors.New(noObjects) // or a broken pipeline would pass
				}
				verified, err := verifier.Verify(cmd.Context(), found)
				return a.view.Verified(verified, err, a.all)
			})
		},
	}
	a.addTo(command)
	m.addFlags(command)
	command.Flags().StringSliceVar(&options.Platforms, "platform", nil, "a `platform` that every image must have")
	command.Flags().StringVar(&options.Region, "region", "", "check only this `region` of the mirror (default: all)")
	command.Flags().BoolVar(&options.Copy, "copy", false, "first bring in what is missing, as far as mirror.onRequest allows")
	command.Flags().BoolVar(&options.AllowUnchecked, "allow-unchecked", false, "pass even if some input could not be checked")
	command.Flags().BoolVar(&options.Force, "force", false, "with --copy: do not wait for minAge")
	a.addState(command)
	a.addAll(command, "list all that is missing, unchecked or doubtful, however much")
	return command
}
