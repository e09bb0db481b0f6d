package inherit

import (
	"os"

	"github.com/pkg/xattr"
	"golang.org/x/sys/unix"

	"github.com/fetch/fetch/internal/base/fault"
)

const aclAttribute = "system.posix_acl_access"

func readACL(path string) (acl, error) { return asACL(xattr.LGet(path, aclAttribute)) }

func readOpenACL(file *os.File) (acl, error) { return asACL(xattr.FGet(file, aclAttribute)) }

func asACL(value []byte, err error) (acl, error) {
	if hasNoACL := fault.IsAny(err, unix.ENODATA, unix.ENOTSUP, unix.ENOSYS); hasNoACL {
		return nil, nil
	}
	if err != nil || len(value) == 0 {
		return nil, err
	}
	return value, nil
}

// writeACL with nil removes the list that a new file gets from its folder's default.
func writeACL(file *os.File, list acl) error {
	if list != nil {
		return xattr.FSet(file, aclAttribute, list)
	}
	if inherited, _ := readOpenACL(file); inherited == nil {
		return nil
	}
	return xattr.FRemove(file, aclAttribute)
}
