package telemetry

// For the check against a real card, which imports the monitor and so stands outside the package.
var (
	SMIDevices = smiDevices
	QuerySMI   = querySMI
)
