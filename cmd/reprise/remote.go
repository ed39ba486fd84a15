package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise-stream/reprise/internal/adminapi"
)

const maxTokenBytes = 16 << 10

// A remote is the process that a command is for, as its flags describe it.
type remote struct {
	*app
	url, tokenFile, job string
	timeout             time.Duration
	// changes says that the command may go on without us.
	changes bool
}

// remoteOf gives a command the flags that every client has.
func (a *app) remoteOf(command *cobra.Command, changes bool) *remote {
	r := &remote{app: a, changes: changes}
	flags := command.Flags()
	flags.StringVar(&r.url, "url", "", "the `address` at which a process serves the admin handler (default $REPRISE_ADMIN_URL)")
	flags.StringVar(&r.tokenFile, "token-file", "", "read the token from this `file`, in place of $REPRISE_ADMIN_TOKEN")
	if changes {
		flags.DurationVar(&r.timeout, "timeout", 0, "stop waiting after this long, such as 5m (default: never)")
	} else {
		flags.DurationVar(&r.timeout, "timeout", 30*time.Second, "stop waiting after this long; 0 means never")
	}
	command.ValidArgsFunction = cobra.NoFileCompletions
	return r
}

func (r *remote) addJobFlag(command *cobra.Command, usage string) {
	command.Flags().StringVar(&r.job, "job", "", usage)
	cobra.CheckErr(command.RegisterFlagCompletionFunc("job", r.completeJobs))
}

func (r *remote) completeJobs(command *cobra.Command, _ []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	quick := remote{app: r.app, url: r.url, timeout: 2 * time.Second}
	// A shell has no use for an error.
	_ = quick.call(command.Context(), func(ctx context.Context, client adminapi.Client) error {
		listed, err := client.Jobs(ctx)
		for _, job := range listed.Jobs {
			if plain(job.Job) == job.Job {
				names = append(names, job.Job)
			}
		}
		return err
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}

// call lends a client, and gives what goes wrong its exit code.
func (r *remote) call(ctx context.Context, do func(context.Context, adminapi.Client) error) error {
	address, err := r.address()
	if err != nil {
		return err
	}
	if r.timeout < 0 {
		return errors.New("--timeout cannot be negative")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext}
	defer transport.CloseIdleConnections()
	// A redirect would turn a change into a GET, or take the token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := adminapi.Client{URL: address, HTTP: &http.Client{Transport: transport, CheckRedirect: stay}}
	if client.Token, err = r.token(); err != nil {
		return exit(exitDenied, err)
	}
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("no answer within --timeout %v", r.timeout))
		defer cancel()
	}
	return r.classify(do(ctx, client))
}

func (r *remote) classify(err error) error {
	refusal, broken, network := new(adminapi.Error), new(url.Error), new(net.OpError)
	const unknown = "the change may still be made, so look at 'reprise status'"
	switch {
	case errors.As(err, &refusal):
		switch refusal.Code {
		case http.StatusUnauthorized:
			return exit(exitDenied, fmt.Errorf("%w (it is read from --token-file, or else REPRISE_ADMIN_TOKEN)", err))
		case http.StatusForbidden:
			return exit(exitDenied, err)
		case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		default:
			return exit(exitFailed, err)
		}
	case !errors.As(err, &broken):
		return exit(exitFailed, err)
	case errors.As(err, &network) && network.Op == "dial":
		return exit(exitNoAnswer, fmt.Errorf("cannot reach the admin handler: %w", network))
	}
	if r.changes {
		err = fmt.Errorf("%w; %s", err, unknown)
	}
	return exit(exitNoAnswer, err)
}

func (r *remote) address() (string, error) {
	address := strings.TrimSpace(cmp.Or(r.url, r.getenv("REPRISE_ADMIN_URL")))
	if address == "" {
		return "", errors.New("say where the job's admin handler is, with --url or REPRISE_ADMIN_URL")
	}
	if strings.HasPrefix(address, ":") {
		address = "localhost" + address
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	// The message leaves the address out, as it might hold a password.
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" {
		return "", errors.New("the admin handler's address must be like localhost:8080 or https://host/reprise")
	}
	// An address copied from the dashboard can have these.
	parsed.RawQuery, parsed.ForceQuery, parsed.Fragment = "", false, ""
	return parsed.String(), nil
}

// token never comes from a flag, which other users of the machine could see.
func (r *remote) token() (string, error) {
	token := r.getenv("REPRISE_ADMIN_TOKEN")
	if r.tokenFile != "" {
		file, err := os.Open(r.tokenFile)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		data, err := io.ReadAll(io.LimitReader(file, maxTokenBytes+1))
		if err = errors.Join(err, file.Close()); err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		token = strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
		if token == "" {
			return "", fmt.Errorf("--token-file: %s is empty", r.tokenFile)
		}
	}
	if len(token) >= maxTokenBytes || plain(token) != token {
		return "", fmt.Errorf("the token must be one line of text, shorter than %s", size(maxTokenBytes))
	}
	return token, nil
}
