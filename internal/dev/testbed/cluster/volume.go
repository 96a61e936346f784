package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// mountVolumes gives each volume a folder. One of a kind that the agent does not know is empty.
func (p *podRun) mountVolumes() error {
	p.volumes = map[string]string{}
	for _, v := range p.spec.Volumes {
		folder := filepath.Join(p.dir, "volumes", v.Name)
		switch {
		case v.PersistentVolumeClaim != nil:
			folder = p.agent.claimDir(p.pod.GetNamespace(), v.PersistentVolumeClaim.ClaimName)
		case v.Secret != nil || v.ConfigMap != nil:
			if err := p.writeFiles(v, folder); err != nil {
				return fmt.Errorf("MountVolume.SetUp failed for volume %q : %w", v.Name, err)
			}
		}
		p.volumes[v.Name] = folder
	}
	return nil
}

// syncVolumes keeps the files of Secrets and ConfigMaps current until ctx ends, as a kubelet does once a minute.
func (p *podRun) syncVolumes(ctx context.Context) {
	for pause(ctx, time.Second) {
		for _, v := range p.spec.Volumes {
			if v.Secret != nil || v.ConfigMap != nil {
				_ = p.writeFiles(v, p.volumes[v.Name]) // the old files stay
			}
		}
	}
}

func (p *podRun) writeFiles(v volume, folder string) error {
	resource, source := either(v.Secret, v.ConfigMap)
	files, err := p.read(resource, cmp.Or(source.SecretName, source.Name), source.Optional)
	if err != nil {
		return err
	}
	if len(source.Items) > 0 {
		chosen := map[string]string{}
		for _, item := range source.Items {
			content, ok := files[item.Key]
			if ok {
				chosen[item.Path] = content
			} else if !source.Optional {
				return fmt.Errorf("references non-existent key: %s", item.Key)
			}
		}
		files = chosen
	}
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		// A reader sees the old content or the new.
		if err := os.WriteFile(folder+".new", []byte(content), fs.FileMode(source.DefaultMode)|0o600); err != nil {
			return err
		}
		if err := os.Rename(folder+".new", path); err != nil {
			return err
		}
	}
	return nil
}
