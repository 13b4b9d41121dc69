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
	// A socket's path may have about 100 bytes. These names are short, so that the path is no longer
	// than that of the socket on which the agent calls the plugin.
	socketName = "s"
	folderStem = "ec2-"
	// anyFolder matches the folders of every agent's targets.
	anyFolder = folderStem + "*-????"
	// service is the name under which a target answers on its socket.
	service = "Target"
)

// folderPrefix names the folders of the targets that this process's agent has started.
func folderPrefix() string { return folderStem + strconv.FormatInt(int64(os.Getppid()), 36) + "-" }

// sockets returns the paths of the sockets in the folders that match a pattern, and that only this user can open.
func sockets(pattern string) []string {
	entries, _ := os.ReadDir(os.TempDir()) // With no folder there is no socket either.
	return lo.FilterMap(entries, func(entry os.DirEntry, _ int) (string, bool) {
		matches, _ := filepath.Match(pattern, entry.Name())
		if !matches {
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

// open listens, unless the socket already does. It listens anew if a cleaner of temporary files has removed the socket.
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
	go accept(listener, server)
	return nil
}

// accept serves each connection until the listener is closed.
func accept(listener net.Listener, server *rpc.Server) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(time.Second) // The process may be out of file descriptors.
		default:
			go server.ServeConn(conn)
		}
	}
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

// removeDeadSockets removes the sockets of targets that were killed, which refuse connections.
// A new socket also refuses for an instant, so those of the last minute are left alone.
func removeDeadSockets() {
	for _, path := range sockets(anyFolder) {
		info, err := os.Stat(path)
		if err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		conn, err := net.DialTimeout("unix", path, time.Second)
		if err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path)
			_ = os.Remove(filepath.Dir(path))
		}
	}
}
