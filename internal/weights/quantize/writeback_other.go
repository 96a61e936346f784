//go:build !linux

package quantize

import "os"

func startWriteback(*os.File, int64, int64) {}
