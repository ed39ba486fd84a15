package netns

import (
	"os/exec"
	"syscall"
)

// enter moves the calling thread into a new namespace.
func enter() (thread int, err error) { return syscall.Gettid(), syscall.Unshare(syscall.CLONE_NEWNET) }

func onMainThread() bool { return syscall.Gettid() == syscall.Getpid() }

// DieWithParent has a command killed when the thread that starts it ends.
func DieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
