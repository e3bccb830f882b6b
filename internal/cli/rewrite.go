package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/scan"
	"github.com/restock/restock/internal/service"
)

func (a *app) rewriteCommand() *cobra.Command {
	var region string
	var allowUnchecked bool
	command := &cobra.Command{
		Use: "rewrite [FILE]", Short: "Point manifests at the mirror, and change nothing else", Args: cobra.MaximumNArgs(1),
		Long: "Copies FILE, or standard input, to standard output with each image's repository replaced. It works as a Helm post-renderer.\n\n" +
			"Every other byte stays. If a certain image or a chart would stay upstream, it prints no manifests and exits 1. A " +
			"doubtful reference changes only if that image is certain elsewhere in the input, or configured. The mirror's host comes " +
			"from --to, mirror.registry or ECR, in that order.\n\n" +
			"It refuses a kustomization (pipe in `kustomize build`), a list, and a variable that decides the repository. In a Compose " +
			"file it changes the images that are not built, and names the Dockerfiles to rewrite.",
		Example: "  helm template grafana ./grafana | restock rewrite | kubectl apply -f -",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withImages(func(images *service.Images) error {
				limitMemory()
				name, raw, err := a.readRaw(args)
				if err != nil {
					return err
				}
				rewritten, found, err := images.Rewrite(cmd.Context(), name, raw, region)
				if err != nil {
					return err
				}
				return a.view.Rewritten(rewritten, found, allowUnchecked)
			})
		},
	}
	a.addTo(command)
	command.Flags().BoolVar(&allowUnchecked, "allow-unchecked", false, "print the manifests even if something still points upstream")
	command.Flags().StringVar(&region, "region", "", "point at this `region` of the mirror (default: the stack's own)")
	return command
}

func (a *app) readRaw(args []string) (name string, raw []byte, err error) {
	name, in := "standard input", a.stdin
	if len(args) == 1 && args[0] != "-" {
		f, err := os.Open(args[0])
		if err != nil {
			return "", nil, err
		}
		defer f.Close()
		name, in = args[0], f
	}
	raw, err = io.ReadAll(io.LimitReader(in, scan.MaxInput+1))
	if len(raw) > scan.MaxInput {
		err = fmt.Errorf("%s is larger than the limit of %s; split it", name, text.Size(scan.MaxInput))
	}
	return name, raw, err
}
