package disk

import (
	"cmp"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/fetch/fetch/internal/base/sharedfile"
)

// basicInformation is FILE_BASIC_INFO.
type basicInformation struct {
	created, accessed, written, changed windows.Filetime
	attributes, _                       uint32
}

// versionOf asks the open file, since a [fs.FileInfo] has neither its ID nor its change time.
func versionOf(file *os.File, _ fs.FileInfo) string {
	var (
		handle   = windows.Handle(file.Fd())
		identity windows.ByHandleFileInformation
		times    basicInformation
	)
	if windows.GetFileInformationByHandle(handle, &identity) != nil {
		return ""
	}
	if windows.GetFileInformationByHandleEx(handle, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&times)), uint32(unsafe.Sizeof(times))) != nil {
		return ""
	}
	changed := cmp.Or(times.changed, times.written) // FAT keeps no change time
	return formatVersion(uint64(identity.FileIndexHigh)<<32|uint64(identity.FileIndexLow), changed.Nanoseconds())
}

// versionAt opens only the file's attributes, which no other program's handle forbids, and for which a cloud drive downloads nothing.
func versionAt(path string, info fs.FileInfo) string {
	file, err := sharedfile.OpenFor(path, windows.FILE_READ_ATTRIBUTES)
	if err != nil {
		return ""
	}
	defer file.Close()
	return versionOf(file, info)
}
