package scenarios

import (
	"cmp"
	"path/filepath"
	"strings"
)

const maxWorkers = 64

func (c checker) bucket(path, address string) {
	place, ok := strings.CutPrefix(address, "s3://")
	c.require(address == "" || ok && place != "" && place[0] != '/', path, "must be written as s3://bucket/prefix")
}

func (c checker) cluster() {
	const key = "deploy.kubernetes."
	k := c.Deploy.Kubernetes
	c.bucket(key+"bucket", k.Bucket)
	c.count(key+"workers", cmp.Or(k.Workers, 1), 1, maxWorkers)
	if k.S3Endpoint != "" {
		c.url(key+"s3_endpoint", k.S3Endpoint)
	}
	if k.RunnerBinary != "" {
		c.exists(key+"runner_binary", k.RunnerBinary)
		c.require(k.RunnerImage == "", key+"runner_binary", "is not used with runner_image; remove one of them")
	}
	if k.Volume == (Volume{}) {
		return
	}
	c.require(k.Volume.Claim != "", key+"volume.claim", "is required: the PersistentVolumeClaim that holds the weights")
	c.require(k.Volume.Path == "" || filepath.IsLocal(k.Volume.Path), key+"volume.path", "must be relative to the volume's root, without ..")
	c.require(c.Quantize.Mode == "none" && c.Publish == Publish{}, key+"volume", "is served as it is; remove quantize and publish")
}
