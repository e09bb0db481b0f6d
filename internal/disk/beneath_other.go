//go:build !linux

package disk

import "os"

type listableRoot struct{ *os.Root }

const folderFlag = RegularFileFlag
