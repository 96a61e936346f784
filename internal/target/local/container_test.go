package local_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/engine"
)

func TestAContainerLauncherIsCompleted(t *testing.T) {
	const cards = "--env CUDA_VISIBLE_DEVICES=GPU-a,GPU-b --env VLLM_NO_USAGE_STATS=1 "
	for launcher, want := range map[string]string{
		"docker run image": `docker run --rm --init --shm-size 16g --publish 127.0.0.1:{port}:{port} --gpus "device=GPU-a,GPU-b" --volume /m:/m:ro ` +
			cards + "--name servebench-{port} image /m --host 0.0.0.0 ",
		"sudo docker run --rm --init --ipc=host --net=host --name mine --gpus device={gpus} -v {model}:{model} image": "sudo docker run " +
			cards + `--rm --init --ipc=host --net=host --name mine --gpus "device=GPU-a,GPU-b" -v /m:/m image /m --host 127.0.0.1 `,
		"podman run -p {port}:{port} --mount type=bind,src={model},dst={model} my/vllm": "podman run --rm --init --shm-size 16g --device nvidia.com/gpu=GPU-a --device nvidia.com/gpu=GPU-b " +
			cards + "--name servebench-{port} -p {port}:{port} --mount type=bind,src=/m,dst=/m my/vllm /m ",
	} {
		spec := gpuSpec("vllm")
		spec.Launcher, spec.Devices = strings.Fields(launcher), []string{"GPU-a", "GPU-b"}
		if got := rendered(t, spec); !strings.HasPrefix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", launcher, got, want)
		}
	}
	spec := with(gpuSpec("sglang"), func(s *engine.Spec) { s.Launcher = []string{"docker", "run", "lmsysorg/sglang:v1"} })
	if got := rendered(t, spec); !strings.Contains(got, `"device={gpus}"`) || !strings.Contains(got, ":v1 sglang serve --model-path") {
		t.Error(got)
	}
}

func TestAContainerSeesTheHubCacheAndIsRemoved(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	snapshot, blobs := filepath.Join(dir, "snapshots", "abc"), filepath.Join(dir, "blobs")
	if err := errors.Join(os.MkdirAll(snapshot, 0o700), os.Mkdir(blobs, 0o700), os.WriteFile(filepath.Join(blobs, "1"), nil, 0o600),
		os.Symlink("../../blobs/1", filepath.Join(snapshot, "config.json")), os.Symlink(snapshot, filepath.Join(dir, "latest"))); err != nil {
		t.Fatal(err)
	}
	playEngine(t, filepath.Join(dir, "docker"))
	spec := gpuSpec("vllm")
	spec.Dir, spec.ModelPath, spec.Launcher = dir, filepath.Join(dir, "latest"), []string{"./docker", "run", "image"}
	spec.Devices, spec.Env = []string{"GPU-a", "GPU-b"}, map[string]string{"HF_TOKEN": "hf_secret"}
	server := start(t, spec)
	name := fmt.Sprintf("servebench-%s-%d", strings.TrimPrefix(server.URL(), "http://127.0.0.1:"), os.Getpid())
	arguments := noted(t, dir, "arguments")
	for _, want := range []string{blobs + ":" + blobs + ":ro", snapshot + ":" + snapshot + ":ro", "--env HF_TOKEN ", "--name " + name + " image " + snapshot} {
		if !strings.Contains(arguments, want) {
			t.Errorf("no %q in %s", want, arguments)
		}
	}
	if err := errors.Join(server.Stop(t.Context()), server.Stop(t.Context())); err != nil {
		t.Fatal(err)
	}
	if got := noted(t, dir, "removed"); got != "rm --force "+name {
		t.Errorf("the container was removed with %q", got)
	}
}
