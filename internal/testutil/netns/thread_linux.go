package netns

import "syscall"

// enter moves the calling thread into a new namespace.
func enter() (thread int, err error) { return syscall.Gettid(), syscall.Unshare(syscall.CLONE_NEWNET) }

func onMainThread() bool { return syscall.Gettid() == syscall.Getpid() }
