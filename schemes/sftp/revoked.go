package sftp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/crypto/ssh"
)

// revokes reports whether a RevokedHostKeys file names any of the keys.
func revokes(ctx context.Context, file string, keys keySet) (bool, error) {
	listed, err := readKeyList(file)
	if errors.Is(err, errBinaryList) {
		return queryKeygen(ctx, file, keys)
	}
	return slices.ContainsFunc(keys, listed.has), err
}

// queryKeygen runs ssh-keygen to look the keys up in a revocation list of OpenSSH's binary format.
func queryKeygen(ctx context.Context, file string, keys keySet) (revoked bool, err error) {
	dir, err := os.MkdirTemp("", "fetch-keys-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	arguments := []string{"-Q", "-f", file}
	for i, key := range keys {
		name := filepath.Join(dir, strconv.Itoa(i))
		if err := os.WriteFile(name, ssh.MarshalAuthorizedKey(key), 0o600); err != nil {
			return false, err
		}
		arguments = append(arguments, name)
	}
	answer, err := exec.CommandContext(ctx, "ssh-keygen", arguments...).Output()
	switch {
	case bytes.Contains(answer, []byte("REVOKED")):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("%s is a binary list, and ssh-keygen could not be asked about it: %w", file, err)
	}
	return false, nil
}
