package deploy_test

import (
	"net"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/adminapi"
	"github.com/reprise-stream/reprise/internal/settings/configure"
)

// drainLimit is how long examples/cluster may drain.
const drainLimit = time.Minute

func read(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

// parse reads a file's first document.
func parse[T any](t *testing.T, name string) (value T) {
	require.NoError(t, yaml.Unmarshal([]byte(read(t, name)), &value))
	return value
}

// load does what examples/cluster does, and requires that every variable has a reader.
func load(t *testing.T, env []string) reprise.Config {
	example := read(t, "../examples/cluster/worker.go")
	for _, variable := range env {
		if name, _, _ := strings.Cut(variable, "="); !strings.HasPrefix(name, "REPRISE_") && name != "POD_NAMESPACE" {
			assert.True(t, strings.Contains(example, strconv.Quote(name)), "the example does not read %s", name) //nolint:testifylint // Contains would print the program
		}
	}
	base := reprise.DefaultConfig()
	base.Cluster, base.Checkpoints = new(reprise.Cluster), new(reprise.CheckpointStore)
	loaded, err := configure.Load(base, "", env, nil)
	require.NoError(t, err)
	assert.Empty(t, loaded.Ignored)
	return loaded.Config
}

func TestTheComposeFileMakesOneCluster(t *testing.T) {
	type service struct {
		Environment map[string]string
		Grace       time.Duration `yaml:"stop_grace_period"`
		Volumes     yaml.Node
	}
	var awaited []int
	for name, s := range parse[struct{ Services map[string]service }](t, "compose.yaml").Services {
		if !strings.HasPrefix(name, "worker") {
			continue
		}
		var env []string
		for variable, value := range s.Environment {
			env = append(env, variable+"="+value)
		}
		cfg := load(t, env)
		assert.Equal(t, name, cfg.Name)
		assert.Equal(t, name+cfg.Listen, cfg.Advertise)
		assert.Greater(t, s.Grace, drainLimit)
		var volumes []struct{ Type, Target string }
		require.NoError(t, s.Volumes.Decode(&volumes))
		assert.Contains(t, volumes, struct{ Type, Target string }{"volume", cfg.SpillDir}, "it must spill to a disk")
		awaited = append(awaited, cfg.Workers)
	}
	assert.Equal(t, []int{3, 3, 3}, awaited)
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

type mount struct {
	Name string
	Path string `yaml:"mountPath"`
}

type container struct {
	Ports []struct {
		Port int `yaml:"containerPort"`
	}
	Env []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Mounts    []mount `yaml:"volumeMounts"`
	Liveness  probe   `yaml:"livenessProbe"`
	Readiness probe   `yaml:"readinessProbe"`
}

type volume struct {
	Name     string
	EmptyDir map[string]string `yaml:"emptyDir"`
}

type statefulSet struct {
	Replicas int
	Service  string `yaml:"serviceName"`
	Template struct {
		Spec struct {
			Grace      int `yaml:"terminationGracePeriodSeconds"`
			Containers []container
			Volumes    []volume
		}
	}
}

func (c container) mounted(volume string) string {
	return c.Mounts[slices.IndexFunc(c.Mounts, func(m mount) bool { return m.Name == volume })].Path
}

// environment resolves the variables as a kubelet would, with the settings in this folder.
func (c container) environment(fields map[string]string) (env []string) {
	replacements := []string{c.mounted("settings"), "kubernetes"}
	for _, e := range c.Env {
		value := strings.NewReplacer(replacements...).Replace(e.Value) + fields[e.From.Field.Path]
		replacements, env = append(replacements, "$("+e.Name+")", value), append(env, e.Name+"="+value)
	}
	return env
}

func TestTheManifestsMakeOneCluster(t *testing.T) {
	set := parse[struct{ Spec statefulSet }](t, "kubernetes/statefulset.yaml").Spec
	worker := set.Template.Spec.Containers[0]
	env := worker.environment(map[string]string{
		"metadata.name": "reprise-1", "metadata.namespace": "risk", "metadata.labels['topology.kubernetes.io/zone']": "west",
	})
	for line := range strings.Lines(read(t, "kubernetes/stores.env")) {
		if line[0] != '#' {
			env = append(env, line)
		}
	}
	cfg := load(t, env)
	assert.Equal(t, []string{"reprise-1", "west"}, []string{cfg.Name, cfg.Zone})
	assert.Equal(t, set.Replicas, cfg.Workers)

	port := strconv.Itoa(worker.Ports[0].Port)
	assert.Equal(t, ":"+port, cfg.Listen)
	assert.Equal(t, net.JoinHostPort("reprise-1."+set.Service+".risk.svc", port), cfg.Advertise)
	assert.Equal(t, set.Service, parse[struct{ Metadata struct{ Name string } }](t, "kubernetes/services.yaml").Metadata.Name)
	for _, file := range []string{cfg.TLSCert, cfg.TLSKey, cfg.TLSCA} {
		assert.Equal(t, worker.mounted("tls"), path.Dir(file))
	}
	assert.Equal(t, worker.mounted("spill"), cfg.SpillDir)
	assert.Contains(t, set.Template.Spec.Volumes, volume{"spill", map[string]string{}}, "an emptyDir without a medium is on disk")
	assert.Equal(t, []string{adminapi.HealthPath, adminapi.ReadyPath}, []string{worker.Liveness.Get.Path, worker.Readiness.Get.Path})
	assert.Greater(t, time.Duration(set.Template.Spec.Grace)*time.Second, drainLimit)
}
