package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/settings/configure"
)

func (a *app) config() *cobra.Command {
	command := &cobra.Command{
		Use:   "config",
		Short: "Check settings before a job starts with them",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.configCheck())
	return command
}

func (a *app) configCheck() *cobra.Command {
	command := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Load settings as a job would, and report every mistake and conflict",
		Long: `Load settings as a job would, and report every mistake and conflict.

FILE is YAML, or a flink-conf.yaml; the default is $REPRISE_CONFIG. REPRISE_* variables override
it, and --set overrides both. The output says where each value came from, and what was ignored.
It does not look at the folders, certificates and addresses that the settings name.`,
		Example: `  reprise config check reprise.yaml
  reprise config check flink-conf.yaml --set memory=1GiB
  reprise config check --with-etcd --with-s3 --all`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := command.Flags()
	set := flags.StringArray("set", nil, "change one setting, as `key=value`; may be repeated")
	all := flags.Bool("all", false, "list the settings that keep their defaults too")
	etcd := flags.Bool("with-etcd", false, "assume that the program sets Config.Cluster")
	s3 := flags.Bool("with-s3", false, "assume that the program sets Config.Checkpoints")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("set", completeKeys))
	command.RunE = func(_ *cobra.Command, args []string) error {
		base := reprise.DefaultConfig()
		if *etcd {
			base.Cluster = new(reprise.Cluster)
		}
		if *s3 {
			base.Checkpoints = new(reprise.CheckpointStore)
		}
		loaded, err := configure.Load(base, strings.Join(args, ""), a.env, *set)
		a.printCheckResult(checkResultOf(loaded, err, *all))
		if err != nil {
			return exit(exitFailed, errReported)
		}
		return nil
	}
	return command
}

func completeKeys(_ *cobra.Command, _ []string, typed string) (keys []cobra.Completion, _ cobra.ShellCompDirective) {
	for key := range reprise.DefaultConfig().All() {
		if strings.HasPrefix(key, typed) {
			keys = append(keys, key+"=")
		}
	}
	return keys, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}

type checkResult struct {
	Valid    bool                `json:"valid"`
	Problems []string            `json:"problems"`
	Settings []setting           `json:"settings"`
	Ignored  []configure.Ignored `json:"ignored"`
}

type setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	Place string `json:"place"`
}

func checkResultOf(loaded configure.Loaded, err error, all bool) checkResult {
	v := checkResult{Valid: err == nil, Problems: []string{}, Settings: []setting{}, Ignored: append([]configure.Ignored{}, loaded.Ignored...)}
	for _, problem := range configure.Problems(err) {
		v.Problems = append(v.Problems, problem.Error())
	}
	if !v.Valid {
		return v // A bad value may be a secret in the wrong place.
	}
	for key, value := range loaded.Config.All() {
		if place := loaded.Places[key]; place != "" {
			v.Settings = append(v.Settings, setting{key, value, place})
		} else if all {
			v.Settings = append(v.Settings, setting{key, value, "default"})
		}
	}
	return v
}

func (a *app) printCheckResult(v checkResult) {
	if a.json {
		a.out.json(v)
		return
	}
	if !v.Valid {
		for _, problem := range v.Problems {
			a.out.linef("%s", problem)
		}
		return
	}
	settings, ignored := [][]string{{"KEY", "VALUE", "FROM"}}, [][]string{{"IGNORED", "FROM", "BECAUSE"}}
	for _, s := range v.Settings {
		settings = append(settings, []string{s.Key, s.Value, s.Place})
	}
	for _, i := range v.Ignored {
		ignored = append(ignored, []string{i.Name, i.Place, i.Reason})
	}
	a.out.linef("The settings are valid.")
	a.out.table(settings)
	a.out.table(ignored)
}
