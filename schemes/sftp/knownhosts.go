package sftp

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

var errBinaryList = errors.New("the list of keys is not text")

// keySet holds public keys.
type keySet []ssh.PublicKey

func (s keySet) has(key ssh.PublicKey) bool {
	return slices.ContainsFunc(s, func(member ssh.PublicKey) bool { return sameKey(member, key) })
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// record is what known_hosts files say of one name. Package knownhosts is not used to read them: it matches
// wildcards on port 22 alone, and takes an authority's key for the host's own.
type record struct{ keys, authorities, revoked keySet }

// readRecord collects the keys that known_hosts files have for name. It skips the lines that it cannot parse, as
// ssh does.
func readRecord(files []string, name string) (r record, err error) {
	for _, file := range files {
		content, err := os.ReadFile(file)
		if isAbsent(err) {
			continue
		}
		if err != nil {
			return r, untrusted("%v", err)
		}
		for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
			r.add(strings.Fields(line), name)
		}
	}
	return r, nil
}

// add records the key in one line's fields, if the line is about name.
func (r *record) add(fields []string, name string) {
	set := &r.keys
	if len(fields) > 0 && fields[0] == "@cert-authority" {
		set, fields = &r.authorities, fields[1:]
	} else if len(fields) > 0 && fields[0] == "@revoked" {
		set, fields = &r.revoked, fields[1:]
	}
	isEntry := len(fields) >= 3 && !strings.HasPrefix(fields[0], "#")
	if !isEntry || !namesHost(fields[0], name) {
		return
	}
	blob, _ := base64.StdEncoding.DecodeString(fields[2]) // a cut key does not parse
	if key, err := ssh.ParsePublicKey(blob); err == nil {
		*set = append(*set, key)
	}
}

// namesHost reports whether a line's host field matches name. The field is a list of patterns, or a hashed name:
// |1|salt|hash.
func namesHost(field, name string) bool {
	hashed, isHashed := strings.CutPrefix(field, "|1|")
	if !isHashed {
		return matchesHost(strings.Split(field, ","), name)
	}
	encodedSalt, want, _ := strings.Cut(hashed, "|")
	salt, _ := base64.StdEncoding.DecodeString(encodedSalt) // a wrong salt matches nothing
	hash := hmac.New(sha1.New, salt)
	hash.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(hash.Sum(nil)) == want
}

// appendKey adds a line to a known_hosts file, which it makes if need be.
func appendKey(file, name string, key ssh.PublicKey) error {
	line := name + " " + string(ssh.MarshalAuthorizedKey(key))
	if content, _ := os.ReadFile(file); len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line)
	return errors.Join(err, f.Close())
}

// readKeyList reads a file of public keys, one on each line.
func readKeyList(file string) (keys keySet, err error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(content, []byte("SSHKRL\n")) {
		return nil, errBinaryList
	}
	for line := range bytes.Lines(content) {
		if key, _, _, _, err := ssh.ParseAuthorizedKey(line); err == nil {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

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
