package pipeline

import (
	"context"
	"log/slog"
	"strings"

	"github.com/servebench/servebench/internal/kube"
	"github.com/servebench/servebench/internal/publish"
	"github.com/servebench/servebench/results"
)

// Teardown removes whatever a stored run has left in its cluster and bucket, and says so in its
// record. It may be repeated. It refuses a run that is still going.
func Teardown(ctx context.Context, run *results.Run, log *slog.Logger) (removed []string, err error) {
	unlock, err := lockRun(run.Dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	record, deployment := &run.Record, run.Record.Deployment
	if deployment != nil {
		cluster, err := kube.Connect(deployment.Context, deployment.Namespace, log)
		if err == nil {
			removed, err = cluster.Teardown(ctx, deployment.UID)
		}
		if err != nil {
			return removed, err
		}
		if !deployment.Removed {
			removeExchangedFiles(ctx, deployment, log)
		}
		deployment.Kept, deployment.Removed = false, true
	}
	switch {
	case record.Status == results.Pending:
		record.Status = results.Failed
	case record.Status != results.Failed && record.Setup.Target != "attach":
		record.Status = results.TornDown
	}
	return removed, run.Save()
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
