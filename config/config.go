// Package config loads a [reprise.Config] from a YAML file, the environment and flags.
//
//	sources := config.Flags(flag.CommandLine)
//	flag.Parse()
//	cfg, err := sources.Load(reprise.DefaultConfig())
//
// A flag overrides a variable, which overrides the file, which overrides the program's
// own values. The file may be a flink-conf.yaml, of which the keys of Clonos apply.
package config

import (
	"flag"
	"os"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/settings/configure"
)

// Sources says where settings come from. Each overrides those above it.
type Sources struct {
	// File is the path of a YAML file. Empty means the one that REPRISE_CONFIG in
	// Env names, or else none.
	File string
	// Env holds variables as [os.Environ] returns them. REPRISE_CHECKPOINT_INTERVAL
	// sets checkpoint.interval, and so on. An empty variable sets nothing.
	Env []string
	// Set holds settings as key=value.
	Set []string
}

// Flags adds -config FILE and -set KEY=VALUE to a set of flags. Once those are parsed,
// the result holds them and this process's environment.
func Flags(flags *flag.FlagSet) *Sources {
	s := &Sources{Env: os.Environ()}
	flags.StringVar(&s.File, "config", "", "read Reprise's settings from this YAML `file` (default $REPRISE_CONFIG)")
	flags.Func("set", "change one of Reprise's settings, as `key=value`; may be repeated", func(setting string) error {
		s.Set = append(s.Set, setting)
		return nil
	})
	return s
}

// Load returns base with the settings applied. Its error has a line for every unknown
// key and bad value, or else for every conflict, which begins with the file and line,
// the variable or the flag.
//
// Conflicts depend on the fields that have no key, so give base its Cluster and
// Checkpoints first. Its Logger is told what was left out, such as the keys of Flink.
func (s *Sources) Load(base reprise.Config) (reprise.Config, error) {
	loaded, err := configure.Load(base, s.File, s.Env, s.Set)
	if base.Logger != nil {
		for _, ignored := range loaded.Ignored {
			base.Logger.Info("ignored a setting", "place", ignored.Place, "name", ignored.Name, "reason", ignored.Reason)
		}
	}
	if err != nil {
		return reprise.Config{}, err
	}
	return loaded.Config, nil
}
