package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/report"
	"github.com/servebench/servebench/results"
)

// What the stages put into a run's folder, beside the record and the report.
const (
	scenarioFile    = "scenario.yaml"
	manifestsFile   = "manifests.yaml"
	logFile         = "log.jsonl"
	serverLogFile   = "server.log"
	quantizeLogFile = "quantize.log"
	runnerLogFile   = "runner.log"
	flaggedFile     = "flagged.jsonl"
	// rescoringFile holds the settings of the latest scoring of a stored run.
	rescoringFile = "score.yaml"
	// comparingFile names the sides of a comparison until it has finished.
	comparingFile = ".comparing"

	samplesFolder = "samples"
	// setAsideFolder keeps the samples of points that a resumed run measured again.
	setAsideFolder = "set-aside"
	// referenceFile holds a run's own next tokens, and baselineFile those that it is compared with.
	referenceFile  = samplesFolder + "/reference.jsonl"
	baselineFile   = samplesFolder + "/baseline.jsonl"
	comparisonFile = samplesFolder + "/comparison.jsonl"
)

// create makes the run's folder. An attached server is asked first, since it may
// have to name the model; if it cannot be reached, there is no run.
func (j *job) create(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	run, err := j.createFolder(ctx)
	if err != nil {
		return err
	}
	if err := j.adopt(run); err != nil {
		return err
	}
	resolved, err := j.scenario.Marshal()
	if err == nil {
		err = j.writeFile(scenarioFile, append(j.workDirLine(), resolved...))
	}
	if err != nil {
		j.unlock()
		return fmt.Errorf("cannot save the scenario: %w", err)
	}
	return nil
}

func (j *job) createFolder(ctx context.Context) (*results.Run, error) {
	if k := j.scenario.Deploy.Kubernetes; j.cluster != nil {
		if err := j.connectCluster(ctx, k.Context, k.Namespace); err != nil {
			return nil, err
		}
		return j.createAndClaim(ctx)
	}
	if err := j.attach(ctx); err != nil {
		return nil, err
	}
	return results.Create(j.options.OutDir, j.newRecord())
}

func (j *job) adopt(run *results.Run) (err error) {
	j.run, j.record, j.save = run, &run.Record, j.saveRecord
	j.unlock, err = lockStored(run)
	return err
}

func (j *job) path(name string) string { return filepath.Join(j.run.Dir, name) }

// writeFile writes a file of the run, whole or not at all.
func (j *job) writeFile(name string, data []byte) error {
	return renameio.WriteFile(j.path(name), data, 0o644, renameio.WithTempDir(filepath.Dir(j.path(name))))
}

func openToAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

// appender is a file that is made only when there is something to write.
type appender string

func (path appender) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	file, err := openToAppend(string(path))
	if err != nil {
		return 0, err
	}
	n, err := file.Write(data)
	return n, errors.Join(err, file.Close())
}

func writeReport(run *results.Run) error {
	if err := report.Write(run.Dir, run); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return nil
}
