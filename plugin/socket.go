package plugin

import (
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
	// anyFolder matches the folders of every agent's targets.
	anyFolder = folderStem + "*-????"
	// service is the name under which a target answers on its socket.
	service = "Target"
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

// socket is where a target answers the metric's process, and the operator's commands.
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
	for _, path := range sockets(anyFolder) {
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
