package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo [ZIP]", Short: "Show restock at work in the sandbox", Args: cobra.MaximumNArgs(1),
		Long:    "Deploys to a stand-in for AWS, publishes a layer, mirrors an image and destroys. It needs no account, Docker or network.",
		Example: "  restock demo\n  restock demo my-layer.zip",
		RunE: func(cmd *cobra.Command, args []string) error {
			var zip []byte
			if len(args) == 1 {
				var err error
				zip, err = readZip(args[0])
				if err != nil {
					return err
				}
			}
			var steps []demo.Step
			err := demo.Run(cmd.Context(), zip, func(step demo.Step) {
				steps = append(steps, step)
				a.view.DemoStep(len(steps), step)
			})
			if err != nil {
				return err
			}
			return a.view.Demo(steps)
		},
	}
}

func readZip(path string) ([]byte, error) {
	f, size, err := openZip(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size > zipcheck.MaxZipped {
		return nil, errors.New(zipcheck.TooLarge(size).String())
	}
	return io.ReadAll(f)
}
