package cli

import (
	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/service"
)

func (a *app) scanCommand() *cobra.Command {
	var m manifests
	var format string
	command := &cobra.Command{
		Use: "scan PATH...", Short: "List the images in manifests, charts, Compose files and Dockerfiles", Args: cobra.MinimumNArgs(1),
		Long: "PATH is a file, a folder, a chart, a kustomization, or - for standard input. Doubtful hits go to standard error, not into the list.\n\n" +
			"It reads:\n" +
			"- Kubernetes objects, and kustomizations, which your kustomize or kubectl renders.\n" +
			"- Charts, Argo CD Applications and Flux HelmReleases, which your helm renders.\n" +
			"- Compose files, with their variables, include, extends, override file and Dockerfiles.\n" +
			"- Dockerfiles: FROM, COPY --from, RUN --mount and # syntax.\n" +
			"- ECS task definitions, and ECS and Batch containers in CloudFormation templates.\n" +
			"- Lists with one image a line, unless they are found in a folder.\n\n" +
			"It lists:\n" +
			"- The images of containers and image volumes, at any depth.\n" +
			"- A custom resource's image fields, if they have a tag, a digest or a registry's host.\n" +
			"- `repository` beside `tag` or `digest`, and a Crossplane package with a host.\n" +
			"- Arguments and variables with a digest, or with a tag and another sign of an image.\n\n" +
			"It doubts bare names, names in ConfigMap data or in text that does not parse, Istio's `hub`, and where a build pushes. " +
			"It skips hidden files, Secrets, metadata, status and schemas. An operator's built-in images are in no manifest, so no " +
			"scan finds them.",
		Example: "  helm template grafana ./grafana | restock scan - > images.txt\n  restock scan ./grafana --values prod.yaml\n  restock scan manifests/ --format kustomize",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if format != "list" && format != "kustomize" {
				return usagef("--format %q is not allowed; use list or kustomize", format)
			}
			return a.withImages(func(images *service.Images) error {
				m.Fetch = images.Charts().Fetch
				found, err := a.readManifests(cmd.Context(), &m, paths)
				if err != nil {
					return err
				}
				a.view.Unread(found.Unchecked)
				if found.Empty() {
					a.view.Warn(noObjects)
				}
				if format == "list" {
					return a.view.Scanned(images.Scan(cmd.Context(), found))
				}
				listing, renames, err := images.Kustomize(cmd.Context(), found)
				if err != nil {
					return err
				}
				return a.view.Kustomization(listing, renames)
			})
		},
	}
	a.addTo(command)
	m.addFlags(command)
	command.Flags().StringVar(&format, "format", "list", "the `format`: list, or kustomize for an images block that points at the mirror")
	return command
}
