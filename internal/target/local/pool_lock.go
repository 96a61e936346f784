package local

import (
	"errors"
	"net"
	"syscall"
)

var errCardLocked = errors.New("another bench holds the GPU")

// lockCard claims a card among all users' bench processes, by binding a name in Linux's abstract socket namespace.
// Runners with folders of their own would not see each other's lock files. The name is free once this process ends.
func lockCard(uuid string) (release func(), err error) {
	name, err := net.ListenPacket("unixgram", "@servebench-"+uuid)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, errCardLocked
	} else if err != nil {
		return nil, err
	}
	return func() { name.Close() }, nil
}
