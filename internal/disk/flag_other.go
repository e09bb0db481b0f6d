//go:build !unix

package disk

// RegularFileFlag is needed on Unix alone.
const RegularFileFlag = 0
