// Package policyfile reads an operator's policy files and agent config into the
// config maps that the agent would hand to the plugin. It decodes them into the
// agent's own types, and says so wherever the agent would read them otherwise.
//
// It reads files and the policies in Nomad jobs, and never calls AWS. The rules of the agent belong
// here, and the plugin's keys in plugin/spec. It may import plugin/spec and scaleutils/nomad.
package policyfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/nomad-autoscaler/sdk/helper/file"

	"aws-ec2/plugin/spec"
)

const (
	// MaxSize is the size in bytes of the largest file that is read.
	MaxSize = 1 << 20
	// Stdin is the path that stands for standard input.
	Stdin = "-"
	// stdinName is how messages name standard input.
	stdinName = "<stdin>"
)

// extensions are those of the files that the agent reads in a folder.
var extensions = []string{".hcl", ".json"}

// ErrNoFiles is for a folder without a file that the agent would read.
var ErrNoFiles = errors.New("the folder has no .hcl or .json file; " +
	"like the agent, this does not look in the folders below")

// Load reads the policies in a file, in a folder's files, or from stdin.
func Load(path string, stdin io.Reader) ([]spec.Policy, error) {
	if path == Stdin {
		return read(stdinName, stdin)
	}
	files, err := filesAt(path)
	if err != nil {
		return nil, err
	}
	var all []spec.Policy
	var errs []error
	for _, name := range files {
		policies, err := readFile(name)
		all = append(all, policies...)
		errs = append(errs, err)
	}
	return all, errors.Join(errs...)
}

// filesAt returns path if it is a file, and else the files that the agent would
// read in that folder.
func filesAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s: %w", path, pathErr.Err)
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	files, err := file.GetFileListFromDir(path, extensions...)
	if err == nil && len(files) == 0 {
		return nil, fmt.Errorf("%s: %w", path, ErrNoFiles)
	}
	slices.Sort(files)
	return files, err
}

func readFile(name string) ([]spec.Policy, error) {
	f, err := os.Open(filepath.Clean(name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return read(name, f)
}

func read(name string, r io.Reader) ([]spec.Policy, error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case len(raw) > MaxSize:
		return nil, tooLarge(name)
	}
	return decode(name, raw)
}

func tooLarge(name string) error {
	return fmt.Errorf("%s: larger than the limit of %d MiB; split it into several files in one folder",
		name, MaxSize>>20)
}
