package cluster

// The test bed keeps every test away from cloud metadata addresses.
import _ "github.com/servebench/servebench/internal/dev/testbed"
