//go:build !unix

package disk

const regularFileFlag = 0
