// Restock checks, tries out and steers a restock deployment.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/restock/restock/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
