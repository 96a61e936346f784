package testbed

import "os"

// Given no keys, AWS's SDK asks a cloud's metadata address. No test may, nor a program that it starts.
func init() {
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Unsetenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
	_ = os.Unsetenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
}
