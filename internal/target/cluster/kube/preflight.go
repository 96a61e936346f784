package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/servebench/servebench/internal/failure"
)

// Needs says what a run will ask of the cluster beyond one server.
type Needs struct {
	// Tasks says that Jobs will run, with up to Workers pods at once.
	Tasks   bool
	Workers int
	// WorkerResources are those pods' Task.Resources.
	WorkerResources map[string]string
	// Servers is how many run at once.
	Servers int
	// S3 says that pods use the bucket.
	S3 bool
}

// inspection gathers what Preflight finds.
type inspection struct {
	*Cluster
	run    Run
	server serverPlan
	task   taskPlan
	needs  Needs

	warnings []string
	problems []error
}

// Preflight reports all that would stop the run, and changes nothing. What bench may not check is a warning.
func (c *Cluster) Preflight(ctx context.Context, run Run, server Server, needs Needs) (warnings []string, problems []error) {
	run.Namespace, server = c.Namespace, c.withCardLabel(ctx, server)
	needs.Servers, needs.Workers = max(needs.Servers, 1), max(needs.Workers, 1)
	if !needs.Tasks {
		needs.Workers = 0
	}
	in := &inspection{Cluster: c, run: run, needs: needs}
	var tasks []Task
	if needs.Tasks {
		tasks = []Task{{Name: "quantize", Workers: needs.Workers, Resources: needs.WorkerResources}}
		in.task, _ = planTask(run, tasks[0]) // allManifests reports the error.
	}
	in.server, _ = planServer(run, server)
	manifests, planErr := allManifests(run, server, tasks)
	if planErr == nil && needs.Servers > 1 {
		server.Name = run.Name + ProfilerSuffix
		planErr = checkServerName(server, c.Namespace)
	}
	if planErr != nil {
		in.problems = append(in.problems, planErr)
	}
	if !in.checkReach(ctx) {
		return in.warnings, in.problems
	}
	hasKServe := server.Target == TargetKServe && in.checkKServe(ctx)
	denied := in.checkPermissions(ctx, manifests)
	if planErr == nil {
		in.checkNodes(ctx)
	}
	if in.checkNamespace(ctx) {
		in.checkAccess(ctx)
		if planErr == nil {
			in.checkQuotas(ctx)
		}
		before := len(in.problems)
		in.dryRun(ctx, slices.DeleteFunc(manifests, func(m manifest) bool {
			return denied[m.kind] || m.kind == inferenceServices && !hasKServe
		}))
		if hasKServe && planErr == nil && len(in.problems) == before {
			in.dryRunImplied(ctx)
		}
	}
	return in.warnings, in.problems
}

func (in *inspection) problem(format string, args ...any) {
	in.problems = append(in.problems, fmt.Errorf(format, args...))
}

func (in *inspection) warn(format string, args ...any) {
	in.warnings = append(in.warnings, fmt.Sprintf(format, args...))
}

func (in *inspection) unchecked(what string, err error) {
	if apierrors.IsForbidden(err) {
		in.warn("%s could not be checked, for lack of a permission that deploy/rbac.yaml grants", what)
	} else {
		in.warn("%s could not be checked: %v", what, err)
	}
}

func (in *inspection) checkReach(ctx context.Context) bool {
	switch err := in.read(ctx, "/api"); {
	case err == nil:
		return true
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		in.problem("the cluster at %s does not accept the credentials of context %s: log in again", in.host, in.Context)
	default:
		in.problems = append(in.problems, in.unreachable(err))
	}
	return false
}

func (in *inspection) checkKServe(ctx context.Context) bool {
	err := in.read(ctx, "/apis/"+inferenceServices.gvr().GroupVersion().String())
	if apierrors.IsNotFound(err) {
		in.problem("KServe is not installed in context %s, which has no InferenceService CRD: install it, or set deploy.target to kubernetes", in.Context)
		return false
	}
	return true
}

// checkNamespace also asks by a dry run, since few users may read namespaces.
func (in *inspection) checkNamespace(ctx context.Context) bool {
	_, err := get[meta](ctx, in.Cluster, namespaces, in.Namespace)
	if apierrors.IsForbidden(err) {
		err = in.create(ctx, claimManifest(in.run), strictTrial)
	}
	if apierrors.IsNotFound(err) {
		in.problem("context %s has no namespace %s: create it, or set deploy.kubernetes.namespace", in.Context, in.Namespace)
		return false
	}
	return true
}

// dryRun has the API server validate and admit each object. A name in use is Claim's affair.
func (in *inspection) dryRun(ctx context.Context, manifests []manifest) {
	for _, m := range manifests {
		switch err := in.create(ctx, m.redacted(), strictTrial); {
		case err == nil || apierrors.IsAlreadyExists(err):
		case webhookAdvice(err.Error()) != "":
			in.problem("%s", webhookAdvice(err.Error()))
		case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
			in.problems = append(in.problems, failure.Input("the cluster rejects %s %s, which `bench render` shows: %w", m.kind.name, m.name, err))
		default:
			in.problem("the cluster refuses %s %s: %w", m.kind.name, m.name, err)
		}
	}
}

// dryRunImplied only warns of a refusal that may be meant for this user, and not for KServe's controller.
func (in *inspection) dryRunImplied(ctx context.Context) {
	for _, m := range in.server.implied(in.run) {
		switch err := in.create(ctx, m, looseTrial); {
		case err == nil || apierrors.IsAlreadyExists(err):
		case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || strings.Contains(err.Error(), "exceeded quota"):
			in.problems = append(in.problems, failure.Input("the cluster rejects the %s that KServe would make of what `bench render` shows: %w", m.kind.name, err))
		default:
			in.unchecked("the "+m.kind.name+" that KServe will make", err)
		}
	}
}
