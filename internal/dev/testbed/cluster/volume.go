package cluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// mountVolumes gives each volume a folder. One of a kind that the agent does not know is empty.
func (p *podRun) mountVolumes() error {
	p.volumes = map[string]string{}
	for _, v := range p.spec.Volumes {
		folder := filepath.Join(p.dir, "volumes", v.Name)
		switch {
		case v.PersistentVolumeClaim != nil:
			folder = p.agent.claimDir(p.pod.GetNamespace(), v.PersistentVolumeClaim.ClaimName)
		case v.Secret != nil:
			if err := p.writeFiles(v.Secret, folder); err != nil {
				return fmt.Errorf("MountVolume.SetUp failed for volume %q : %w", v.Name, err)
			}
		}
		p.volumes[v.Name] = folder
	}
	return nil
}

// syncVolumes keeps the files of Secrets current until ctx ends, as a kubelet does once a minute.
func (p *podRun) syncVolumes(ctx context.Context) {
	for pause(ctx, time.Second) {
		for _, v := range p.spec.Volumes {
			if v.Secret != nil {
				_ = p.writeFiles(v.Secret, p.volumes[v.Name]) // the old files stay
			}
		}
	}
}

func (p *podRun) writeFiles(source *corev1.SecretVolumeSource, folder string) error {
	files, err := p.readSecret(source.SecretName)
	if err != nil {
		return err
	}
	if len(source.Items) > 0 {
		chosen := map[string][]byte{}
		for _, item := range source.Items {
			content, ok := files[item.Key]
			if !ok {
				return fmt.Errorf("references non-existent key: %s", item.Key)
			}
			chosen[item.Path] = content
		}
		files = chosen
	}
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		// A reader sees the old content or the new.
		if err := os.WriteFile(folder+".new", content, fs.FileMode(*source.DefaultMode)|0o600); err != nil {
			return err
		}
		if err := os.Rename(folder+".new", path); err != nil {
			return err
		}
	}
	return nil
}
