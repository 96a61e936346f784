package kube

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/servebench/servebench/internal/dev/testbed/cluster"
)

// TestOnACluster shares one cluster among all cases, since it takes long to start.
func TestOnACluster(t *testing.T) {
	bed := cluster.Start(t)
	self, err := os.Executable()
	must(t, err)
	programs := t.TempDir()
	must(t, os.Symlink(self, filepath.Join(programs, "engine")))
	must(t, os.WriteFile(filepath.Join(programs, "bench"), []byte(runnerScript), 0o700))
	bed.AddImage("engine", programs)
	bed.AddImage("runner", programs)

	t.Run("preflight without KServe", func(t *testing.T) { preflightReportsAllAtOnce(newSpace(t, bed)) })
	// Alone, so that no other case's pod lands on nodes that it then removes.
	t.Run("preflight of partitions", func(t *testing.T) { preflightWantsWholeCards(newSpace(t, bed)) })
	bed.InstallKServe(t)

	cases := map[string]func(*space){
		"life of a Deployment": lifeOfADeployment, "life of an InferenceService": lifeOfAnInferenceService,
		"weights": weightsArrive, "death": deathIsNoticed, "busy cards": busyCards, "busy quota": busyQuota, "interrupt": interruptLeavesNothing,
		"names": namesAreExclusive, "strangers": strangersAreLeftAlone, "orphans": orphansAreFound,
		"deadline": deadRunsAreCollected, "deadline with keep": keptServiceOutlivesBench, "sleep": collectedRunSaysWhy,
		"renewed keys": runningPodGetsRenewedKeys, "account's keys": accountKeysReachThePods,
		"reconcile failure": reconcileFailureEndsTheWait, "webhook": webhookIsDown,
		"task": taskRuns, "stock image": stockImageFetchesBench, "workers": lostWorkerLeavesTheOthers, "task faults": taskFaults,
		"preflight passes": preflightPasses, "preflight permissions": preflightPermissions, "preflight nodes": preflightNodes,
		"preflight access": preflightAccess, "preflight dry run": preflightDryRun,
	}
	for name, fault := range startFaults {
		cases[name+" on kubernetes"] = func(s *space) { fault.check(s, TargetKubernetes) }
		if fault.onKServe {
			cases[name+" on kserve"] = func(s *space) { fault.check(s, TargetKServe) }
		}
	}
	// The cases mostly wait, so more run at once than t.Parallel would allow on a small machine.
	var running sync.WaitGroup
	slots := make(chan struct{}, 8)
	for name, check := range cases {
		running.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { check(newSpace(t, bed)) })
		})
	}
	running.Wait()

	t.Run("Karpenter", func(t *testing.T) { karpenterIsNamed(newSpace(t, bed)) })
	t.Run("API server restart", func(t *testing.T) { restartIsRiddenOut(newSpace(t, bed)) })
}
