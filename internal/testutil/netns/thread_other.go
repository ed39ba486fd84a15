//go:build !linux

package netns

import (
	"errors"
	"os/exec"
)

func enter() (thread int, err error) { return 0, errors.ErrUnsupported }

func onMainThread() bool { return false }

// DieWithParent does nothing here.
func DieWithParent(*exec.Cmd) {}
