package disk

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// leasingDisks are the file systems that refuse a read lease only because of a writer. Network disks refuse most.
var leasingDisks = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC,
	unix.OVERLAYFS_SUPER_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, zfsMagic,
}

// HasWriter reports that some process has the file open for writing. It is false
// if the system does not report that, as for another user's file.
func HasWriter(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer file.Close() // which ends the lease
	var mount unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &mount) != nil || !slices.Contains(leasingDisks, uint32(mount.Type)) {
		return false
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
