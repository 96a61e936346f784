package loadgen

import "testing"

// ForceTick polls every socket on the tick until the test ends. It is nil where there is no poller.
var ForceTick func(*testing.T)
