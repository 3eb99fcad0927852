//go:build !linux

package testkafka

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
