package rig

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

//go:embed watchdog.sh
var watchdog string

// scratchDir makes a folder whose path is short enough to hold a Unix socket.
func scratchDir() (string, error) {
	dir, err := os.MkdirTemp("", "rig")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// ownGroup puts a child in a process group of its own. A terminal's Ctrl-C then misses the child, and the rig
// can end things in order.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// watch ties a child and its folder to this process. The function that it
// returns kills the child with its descendants, and removes the folder.
func watch(child *os.Process, dir string) (kill func(), err error) {
	cmd := exec.Command("sh", "-c", watchdog, "watchdog", strconv.Itoa(child.Pid), dir)
	cmd.SysProcAttr = ownGroup()
	// The watchdog acts when its input closes, which also happens if this process dies.
	leash, err := cmd.StdinPipe()
	if err == nil {
		_, err = exec.LookPath("pgrep")
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = child.Kill()
		return nil, err
	}
	return sync.OnceFunc(func() {
		_ = leash.Close()
		_ = cmd.Wait()
	}), nil
}

// process is a running child.
type process struct {
	*os.Process
	killTree func()
	exited   chan struct{}
}

// startProcess runs a program in dir, which is removed when the program ends.
func startProcess(dir string, env []string, log *Log, path string, args ...string) (*process, error) {
	cmd := exec.Command(path, args...)
	cmd.Dir = dir
	cmd.Env = append([]string{"HOME=" + dir, "TMPDIR=" + dir}, env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = ownGroup()
	cmd.WaitDelay = outputGrace
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	killTree, err := watch(cmd.Process, dir)
	if err != nil {
		return nil, err
	}
	p := &process{Process: cmd.Process, killTree: killTree, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		killTree()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) kill() {
	p.killTree()
	<-p.exited
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}
