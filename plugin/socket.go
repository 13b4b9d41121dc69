package plugin

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/samber/lo"
)

const (
	// A socket's path has some 100 bytes at most. These names take no more than that of the plugin's own socket.
	socketName, folderStem = "s", "ec2-"
	// service is the name under which a target answers on its socket.
	service = "Target"
	// answerTimeout is how long a target has for a query. The agent sets no limit of its own.
	answerTimeout = 3500 * time.Millisecond
)

// folderPrefix names the folders of the targets that this process's agent has started.
func folderPrefix() string { return folderStem + strconv.FormatInt(int64(os.Getppid()), 36) + "-" }

// sockets returns those in folders that match a pattern, and that only this user can open.
func sockets(pattern string) []string {
	entries, _ := os.ReadDir(os.TempDir()) // With no folder there is no socket either.
	return lo.FilterMap(entries, func(entry os.DirEntry, _ int) (string, bool) {
		if matches, _ := filepath.Match(pattern, entry.Name()); !matches {
			return "", false
		}
		info, err := entry.Info()
		if err != nil {
			return "", false
		}
		stat, ok := info.Sys().(*syscall.Stat_t)
		private := ok && int(stat.Uid) == os.Geteuid() && info.IsDir() && info.Mode().Perm() == 0o700
		return filepath.Join(os.TempDir(), entry.Name(), socketName), private
	})
}

// socket is where a target answers the metric's process.
type socket struct {
	mu       sync.Mutex
	listener net.Listener
}

// open listens unless it does already, and does so anew if a cleaner has taken the file away.
func (s *socket) open(t *Target) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		if _, err := os.Stat(s.listener.Addr().String()); err == nil {
			return nil
		}
		s.closeLocked()
	}
	removeDeadSockets()
	server := rpc.NewServer()
	if err := server.RegisterName(service, Answerer{t}); err != nil {
		return err
	}
	folder := filepath.Join(os.TempDir(), folderPrefix()+rand.Text()[:4])
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	listener, err := net.Listen("unix", filepath.Join(folder, socketName))
	if err != nil {
		_ = os.Remove(folder)
		return err
	}
	s.listener = listener
	go func() {
		for conn, err := listener.Accept(); !errors.Is(err, net.ErrClosed); conn, err = listener.Accept() {
			if err == nil {
				go server.ServeConn(conn)
			} else {
				time.Sleep(time.Second) // The process may be out of file descriptors.
			}
		}
	}()
	return nil
}

func (s *socket) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeLocked()
}

func (s *socket) closeLocked() {
	if s.listener != nil {
		_ = s.listener.Close()
		_ = os.Remove(filepath.Dir(s.listener.Addr().String()))
		s.listener = nil
	}
}

// removeDeadSockets tidies up after targets that were killed. A new socket refuses too, for an instant.
func removeDeadSockets() {
	for _, path := range sockets(folderStem + "*-????") {
		if info, err := os.Stat(path); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if conn, err := net.DialTimeout("unix", path, time.Second); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_, _ = os.Remove(path), os.Remove(filepath.Dir(path))
		}
	}
}

// Answerer is what a target offers on its socket. Package rpc needs it and Served to be exported.
type Answerer struct{ target *Target }

// Served is a pool that a target has a policy for.
type Served struct {
	Pool, Region  string
	LastStatus    time.Time
	Group, DryRun bool
}

// Pools lists those whose policy is still there.
func (a Answerer) Pools(_ struct{}, served *[]Served) (err error) {
	t := a.target
	defer t.survive(func(cause error) { err = cause })
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, p := range t.pools {
		if at, live := p.LastStatus(); live {
			*served = append(*served, Served{Pool: key.name, Region: t.link.Load().EC2.Region(), LastStatus: at, Group: key.group, DryRun: key.dryRun})
		}
	}
	return nil
}

// Needed gives the count that a pool's work needs.
func (a Answerer) Needed(of Served, count *int) (err error) {
	t := a.target
	defer t.survive(func(cause error) { err = cause })
	t.mu.Lock()
	p := t.pools[poolKey{name: of.Pool, group: of.Group, dryRun: of.DryRun}]
	t.mu.Unlock()
	if p == nil {
		return errors.New("the target has just been given another region")
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	*count, err = p.Needed(ctx)
	return err
}
