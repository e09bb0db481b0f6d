//go:build !linux

package inherit

import "os"

func readACL(string) (acl, error) { return nil, nil }

func readOpenACL(*os.File) (acl, error) { return nil, nil }

func writeACL(*os.File, acl) error { return nil }
