package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/sandbox"
)

func (a *app) sandboxCommand() *cobra.Command {
	var listen, envFile, region, samples string
	command := &cobra.Command{
		Use: "sandbox", Short: "Deploy the configuration to a local stand-in for AWS", Args: cobra.NoArgs,
		Long: "Runs the real functions against a stand-in on loopback until it is interrupted, and then runs the destroy. On SIGHUP it deploys the configuration again.\n\n" +
			"It serves restock's own calls, and these: uploading, copying and listing objects; layers and parameters; creating, " +
			"listing and deleting repositories and images; CreateSecret and PutAccountSetting; and functions, with their tags, " +
			"versions and aliases, which never run. Anything else is NotImplemented. Its registry is plain HTTP. It creates " +
			"layers.bucket, treats a cron() as a rate, and forgets everything when it ends.\n\n" +
			"Upstream registries are the real ones. To work offline, --samples serves tools/proxy (1.0.0, 1.1.0, 1.2.0) and shop/web " +
			"(1.0.0, 1.1.0), which cannot be run.\n\n" +
			"Standard error has the functions' log, and each notice after \"NoticeTopic:\". Retries wait a second at most, " +
			"so a notice comes early, and may not count all that its cause will reach.\n\n" +
			"To rehearse an update, edit the file and send SIGHUP. Standard error then says \"Deployed restock.yaml again\", or \"Did " +
			"not deploy\" and why; either way it keeps running. If layers.bucket changed, load the settings again. Closing its " +
			"terminal ends it, unless it runs under nohup.",
		Example: "  restock sandbox --env-file sandbox.env &\n  set -a; . ./sandbox.env; set +a\n  aws s3 cp fonts.zip s3://$RESTOCK_BUCKET/layers/",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.runSandbox(cmd.Context(), listen, envFile, region, samples)
		},
	}
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "the loopback `address` to serve on; port 0 picks a free one")
	command.Flags().StringVar(&envFile, "env-file", "", "write the settings for AWS's tools to this `file`, rather than to standard error")
	command.Flags().StringVar(&region, "region", "us-east-1", "the stack's `region`")
	command.Flags().StringVar(&samples, "samples", "", "also serve an upstream registry of sample images, on this loopback `address`")
	return command
}

func (a *app) runSandbox(ctx context.Context, listen, envFile, region, samples string) error {
	hangups := watchHangups() // first, so that one during start-up waits its turn
	defer hangups.stop()
	if !config.ValidRegion(region) {
		return usagef("--region %q is not a region; write it like us-west-2", region)
	}
	if err := checkEnvFile(envFile); err != nil {
		return err
	}
	cfg, err := a.sandboxConfig()
	if err != nil {
		return err
	}
	if samples != "" {
		upstream, err := a.serveSamples(ctx, samples)
		if err != nil {
			return err
		}
		defer upstream.Close()
	}
	listener, err := listenFor(ctx, "--listen", listen)
	if err != nil {
		return err
	}
	s, err := sandbox.Start(sandbox.Options{Listener: listener, Region: region, Log: a.service.Log})
	if err != nil {
		return err
	}
	defer s.Close()
	s.SubscribeToNotices(a.view.TopicNotice)
	stack := s.NewStack(cfg.Name, nil)
	if err := stack.Deploy(context.WithoutCancel(ctx), cfg); err != nil {
		return fmt.Errorf("deploying: %w", err)
	}
	if err := a.announceSandbox(s, stack, envFile); err != nil {
		return err
	}
	if envFile != "" {
		defer os.Remove(envFile)
	}
	a.view.SandboxUp(s.URL())
	for hangups.wait(ctx) {
		a.view.DeployedAgain(a.configPath, a.deployAgain(context.WithoutCancel(ctx), s, stack, envFile))
	}
	before := s.Holdings()
	if err = stack.Destroy(context.WithoutCancel(ctx)); err != nil {
		err = fmt.Errorf("the destroy failed: %w", err)
	}
	return errors.Join(err, a.view.SandboxDestroyed(before, s.Holdings()))
}

func (a *app) deployAgain(ctx context.Context, s *sandbox.Sandbox, stack *sandbox.Stack, envFile string) error {
	bucket := stack.Properties.Bucket
	if err := a.updateStack(ctx, stack); err != nil || stack.Properties.Bucket == bucket {
		return err
	}
	a.view.BucketChanged(stack.Properties.Bucket)
	if err := a.announceSandbox(s, stack, envFile); err != nil {
		a.view.LogError(err) // the deploy stands
	}
	return nil
}

// listenFor opens the loopback address that a flag gave.
func listenFor(ctx context.Context, flag, addr string) (net.Listener, error) {
	listener, err := sandbox.Listen(ctx, addr)
	if _, busy := errors.AsType[*net.OpError](err); busy {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	} else if err != nil {
		return nil, usagef("%w", err)
	}
	return listener, nil
}

func (a *app) serveSamples(ctx context.Context, addr string) (io.Closer, error) {
	listener, err := listenFor(ctx, "--samples", addr)
	if err != nil {
		return nil, err
	}
	upstream, err := sandbox.ServeSamples(ctx, listener)
	if err != nil {
		return nil, err
	}
	a.view.SamplesUp(listener.Addr().String())
	return upstream, nil
}

func (a *app) sandboxConfig() (*config.Config, error) {
	cfg, err := a.service.Config()
	if err != nil {
		return nil, err
	}
	cfg.Mirror.Registry = "" // the sandbox's own, never a real one
	return cfg, nil
}

// announceSandbox gives out the settings for AWS's tools.
func (a *app) announceSandbox(s *sandbox.Sandbox, stack *sandbox.Stack, envFile string) error {
	env := append(s.Environ(sandbox.User), "RESTOCK_BUCKET="+stack.Properties.Bucket, "RESTOCK_REGISTRY="+s.Host)
	if envFile != "" {
		return writeWhole(envFile, strings.Join(env, "\n")+"\n")
	}
	a.view.Notes(env)
	return nil
}

func (a *app) updateStack(ctx context.Context, stack *sandbox.Stack) error {
	cfg, err := a.sandboxConfig()
	if err != nil {
		return err
	}
	if cfg.Name != stack.Name {
		return fmt.Errorf("`name` cannot change from %q to %q; put it back, or start another sandbox", stack.Name, cfg.Name)
	}
	if err := stack.Deploy(ctx, cfg); err != nil {
		return fmt.Errorf("the update failed, so the stack rolled back: %w", err)
	}
	return nil
}

// checkEnvFile refuses a file that no sandbox wrote, since it is replaced now and removed at the end.
func checkEnvFile(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil // there is none, or writing it will say what is wrong
	}
	if !info.Mode().IsRegular() {
		return usagef("%s is not a regular file; give --env-file the name of a new one", path)
	}
	data, err := text.ReadFile(path, 1<<20)
	leftByASandbox := strings.Contains(string(data), "\nAWS_SECRET_ACCESS_KEY=sandbox\n")
	if err != nil || len(data) > 0 && !leftByASandbox {
		return usagef("%s exists, and no sandbox wrote it; give --env-file the name of a new one", path)
	}
	return nil
}

// writeWhole never lets a script that is waiting for the file see half of it.
func writeWhole(path, content string) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".restock-env-")
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
