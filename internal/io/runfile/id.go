package runfile

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"strings"
)

const maxIDLength = 32

// SubmissionID names one version of a repo's runs. Only letters, digits, - and _
// survive, so the id is safe as a folder name.
func SubmissionID(repo string, version int) string {
	name := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(repo))
	// A leading dash would read as a flag wherever the folder is passed to a command.
	if name = strings.TrimLeft(name, "-"); name == "" {
		name = "model"
	}
	tail := fmt.Sprintf("_v%d", version)
	if len(name)+len(tail) <= maxIDLength {
		return name + tail
	}
	digest := sha256.Sum256([]byte(repo))
	hash := new(big.Int).SetBytes(digest[:])
	tail = "_" + hash.Mod(hash, big.NewInt(100000)).String() + tail
	return name[:min(len(name), maxIDLength-len(tail))] + tail
}
