package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	receiptName      = "servebench.json"
	unquantized      = "none"
	maxRepoNameBytes = 96
)

// organization is a Store with one repo for each name and mode.
type organization struct {
	name   string
	public bool
	client *hub.Client
}

// Hub returns the store of a Hub organization or user, set up by the standard HF_* variables. It uses no network.
// It keeps quantized models only. Its Find fails as Upload would when the repo holds something else.
func Hub(name string, public bool, log *slog.Logger) (Store, error) {
	if strings.ContainsAny(name, "/:") || !hub.ValidRepo(name+"/model") {
		return nil, failure.Input("%.100q is not a Hub organization; give its name alone, such as my-org", name)
	}
	client, err := hub.FromEnvironment()
	if err != nil {
		return nil, err
	}
	client.Log = orDiscard(log)
	client.ForPublishing()
	return &organization{name: name, public: public, client: client}, nil
}

func (o *organization) Location(model Model) string {
	suffix := "-" + strings.ToUpper(plainName(model.Mode, maxRepoNameBytes/2))
	return o.name + "/" + plainName(model.Name, maxRepoNameBytes-len(suffix)) + suffix
}

func (o *organization) Check(ctx context.Context) error { return o.client.CheckWrite(ctx, o.name) }

// receipt is what the quantizer leaves in its folder.
type receipt struct {
	Key   string           `json:"key"`
	Files map[string]int64 `json:"files"`
}

func parseReceipt(content []byte) (receipt, error) {
	var r receipt
	if json.Unmarshal(content, &r) != nil || !keyPattern.MatchString(r.Key) || len(r.Files) == 0 {
		return r, errors.New("holds no key and files")
	}
	delete(r.Files, receiptName)
	return r, checkNames(slices.Collect(maps.Keys(r.Files)))
}

// metBy reports whether every listed file is among those with the given sizes.
func (r receipt) metBy(sizes map[string]int64) bool {
	for name, want := range r.Files {
		if size, ok := sizes[name]; !ok || size != want {
			return false
		}
	}
	return true
}

// inspect returns the model's repo, or nil, and the model's files if they are all there.
// It fails if the repo holds anything else than this model.
func (o *organization) inspect(ctx context.Context, model Model) (*hub.Repo, []hub.File, error) {
	if err := model.checkKey(); err != nil {
		return nil, nil, err
	}
	repo, err := o.client.Inspect(ctx, o.Location(model))
	if repo == nil {
		return nil, nil, err
	}
	taken := func(what string) error {
		return failure.Input("%s on the Hub holds %s and is never overwritten; rename or delete that repo, or publish to another organization",
			repo.Name, what)
	}
	at := slices.IndexFunc(repo.Files, func(file hub.File) bool { return file.Path == receiptName })
	if at < 0 {
		// The Hub puts .gitattributes in every new repo.
		if slices.ContainsFunc(repo.Files, func(file hub.File) bool { return file.Path != ".gitattributes" }) {
			return nil, nil, taken("files that bench did not publish")
		}
		return repo, nil, nil
	}
	if repo.Files[at].Size > maxListBytes {
		return nil, nil, taken("an outsized " + receiptName)
	}
	content, err := repo.Read(ctx, repo.Files[at])
	if err != nil {
		return nil, nil, err
	}
	listed, err := parseReceipt(content)
	if err != nil {
		return nil, nil, taken(fmt.Sprintf("a %s that %v,", receiptName, err))
	}
	if listed.Key != model.Key {
		return nil, nil, taken(fmt.Sprintf("the result of another revision or other options (%s, not %s)", listed.Key, model.Key))
	}
	files, sizes := []hub.File{repo.Files[at]}, map[string]int64{}
	for _, file := range repo.Files {
		if _, ok := listed.Files[file.Path]; ok {
			files, sizes[file.Path] = append(files, file), file.Size
		}
	}
	if !listed.metBy(sizes) {
		return repo, nil, nil
	}
	return repo, files, nil
}

func (o *organization) Find(ctx context.Context, model Model) (bool, error) {
	if model.Mode == unquantized {
		return false, nil
	}
	_, files, err := o.inspect(ctx, model)
	return files != nil, err
}

func (o *organization) Download(ctx context.Context, model Model, dir string, progress Progress) error {
	repo, files, err := o.inspect(ctx, model)
	if err != nil {
		return err
	}
	if files == nil {
		return fmt.Errorf("%s on the Hub is not a whole model; publish it again", o.Location(model))
	}
	return fillEmpty(dir, func() error { return repo.Download(ctx, files, dir, progress) })
}

func (o *organization) Upload(ctx context.Context, model Model, progress Progress) error {
	if model.Mode == unquantized {
		return failure.Input("only quantized models are published to the Hub; choose a mode, or publish to S3")
	}
	files, err := transfer.Hash(ctx, model.Dir, model.Files)
	if err != nil {
		return err
	}
	if err := checkReceipt(model, files); err != nil {
		return err
	}
	meter := transfer.NewMeter(transfer.Size(files), progress)
	repo, there, err := o.inspect(ctx, model)
	if err == nil && repo == nil {
		if err = o.client.Create(ctx, o.Location(model), o.public); err == nil {
			repo, there, err = o.inspect(ctx, model) // another run may have been quicker
		}
	}
	switch {
	case err != nil:
		return err
	case there != nil:
		meter.Add(transfer.Size(files))
		return nil
	case repo == nil:
		return failure.Input("the token cannot read %s; set HF_TOKEN to one that may read and write it", o.Location(model))
	case !repo.Private && !o.public:
		return failure.Input("%s on the Hub is public; make it private, or ask for a public upload", repo.Name)
	}
	err = repo.Upload(ctx, files, "Add "+model.Key, meter)
	if errors.Is(err, hub.ErrMoved) { // by another run, or by a try of ours whose reply was lost
		if _, there, why := o.inspect(ctx, model); there != nil || why != nil {
			return why
		}
	}
	return err
}

// checkReceipt refuses a folder that Find would not know again.
func checkReceipt(model Model, files []transfer.File) error {
	sizes := map[string]int64{}
	var content []byte
	for _, file := range files {
		if sizes[file.Path] = file.Size; file.Path != receiptName {
			continue
		}
		in, err := file.Open()
		if err != nil {
			return err
		}
		content, err = io.ReadAll(io.LimitReader(in, maxListBytes))
		in.Close()
		if err != nil {
			return err
		}
	}
	if listed, err := parseReceipt(content); err != nil || listed.Key != model.Key || !listed.metBy(sizes) {
		return failure.Input("%s lacks a %s that matches its files and key; quantize the model again", model.Dir, receiptName)
	}
	return nil
}
