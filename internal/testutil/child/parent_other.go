//go:build !linux

package child

import "os/exec"

// dieWithParent leaves it to the child to notice the end of its standard input.
func dieWithParent(*exec.Cmd) {}
