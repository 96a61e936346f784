package cluster

import (
	"context"
	"log/slog"
	"strings"

	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/results"
)

// Teardown removes whatever a stored run has left in its cluster and bucket, and says so in its
// record. It may be repeated. It refuses a run that is still going.
func Teardown(ctx context.Context, run *results.Run, cause string, log *slog.Logger) (removed []string, err error) {
	err = changeStored(run, log, func(record *results.Record) (err error) {
		removed, err = tearDown(ctx, record, cause, log)
		return err
	})
	return removed, err
}

func tearDown(ctx context.Context, record *results.Record, cause string, log *slog.Logger) (removed []string, err error) {
	if deployment := record.Deployment; deployment != nil {
		cluster, err := kube.Connect(deployment.Context, deployment.Namespace, log)
		if err == nil {
			removed, err = cluster.Teardown(ctx, deployment.UID)
		}
		if err != nil {
			return removed, err
		}
		// Also once more, for an earlier teardown that could not reach the bucket.
		removeExchangedFiles(ctx, deployment, log)
		deployment.Kept, deployment.Removed = false, true
	}
	switch {
	case record.Imported != nil || record.Predicted:
	case record.Status == results.Pending:
		record.SetStatus(results.Failed, "the run was killed before it was deployed; "+cause)
	case record.Status != results.Failed && !kind.Of(record.Setup.Target).Attached:
		record.SetStatus(results.TornDown, cause)
	}
	return removed, nil
}

// TeardownLive removes what a run has left in a cluster and its bucket, where its folder is not at hand.
func TeardownLive(ctx context.Context, cluster *kube.Cluster, run kube.Live, log *slog.Logger) (removed []string, err error) {
	if removed, err = cluster.Teardown(ctx, run.UID); err == nil {
		removeExchangedFiles(ctx, &results.Deployment{UID: run.UID, Bucket: run.Bucket}, log)
	}
	return removed, err
}

// removeExchangedFiles only warns: the cards are what costs, and they are free by now.
func removeExchangedFiles(ctx context.Context, deployment *results.Deployment, log *slog.Logger) {
	if deployment.Bucket == "" {
		return
	}
	// The wait for pods may have used up the caller's time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	bucket, err := publish.S3(deployment.Bucket, log)
	if err == nil {
		err = removePrefix(ctx, bucket.Client, runPrefix(bucket, deployment.UID))
	}
	if err != nil {
		log.Warn("files may be left under " + strings.TrimSuffix(deployment.Bucket, "/") + "/.runs/" + deployment.UID + ": " + err.Error())
	}
}

// changeStored edits a run's record once the cluster has changed, so a report that cannot be renewed only warns.
func changeStored(run *results.Run, log *slog.Logger, edit func(*results.Record) error) error {
	reportErr, err := runstore.Change(run, func(record *results.Record) (bool, error) {
		before := record.Status
		err := edit(record)
		return record.Status != before, err
	})
	if reportErr != nil {
		log.Warn(reportErr.Error())
	}
	return err
}
