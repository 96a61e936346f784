package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/servebench/servebench/internal/failure"
)

// Needs says what a run will ask of the cluster beyond one server.
type Needs struct {
	// Tasks says that Jobs will run, with up to Workers pods at once.
	Tasks   bool
	Workers int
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
	run.Namespace = c.Namespace
	needs.Servers, needs.Workers = max(needs.Servers, 1), max(needs.Workers, 1)
	if !needs.Tasks {
		needs.Workers = 0
	}
	in := &inspection{Cluster: c, run: run, needs: needs}
	var tasks []Task
	if needs.Tasks {
		tasks = []Task{{Name: "quantize", Workers: needs.Workers}}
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
	denied := in.checkPermissions(ctx)
	if planErr == nil {
		in.checkNodes(ctx)
	}
	if in.checkNamespace(ctx) {
		in.checkAccess(ctx)
		if planErr == nil {
			in.checkQuotas(ctx)
		}
		in.dryRun(ctx, slices.DeleteFunc(manifests, func(m manifest) bool {
			return denied[m.kind] || m.kind == inferenceServices && !hasKServe
		}))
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
		err = in.create(ctx, claimManifest(in.run), true)
	}
	if apierrors.IsNotFound(err) {
		in.problem("context %s has no namespace %s: create it, or set deploy.kubernetes.namespace", in.Context, in.Namespace)
		return false
	}
	return true
}

type permission struct {
	kind        kind
	subresource string
	verb        string
	allowed     bool
}

func (in *inspection) wantedPermissions() []permission {
	var wanted []permission
	want := func(k kind, verbs ...string) {
		for _, verb := range verbs {
			wanted = append(wanted, permission{kind: k, verb: verb})
		}
	}
	made := []kind{configMaps, deployments, services}
	if in.server.Target == TargetKServe {
		made = []kind{configMaps, inferenceServices}
	}
	if in.needs.Tasks {
		made = append(made, jobs)
	}
	for _, m := range slices.Concat(in.server.manifests, in.task.manifests) {
		made = append(made, m.kind)
	}
	if len(in.run.Credentials) > 0 {
		made = append(made, secrets)
	}
	for _, k := range madeKinds {
		if slices.Contains(made, k) {
			want(k, "create", "get", "list", "delete")
		}
	}
	want(configMaps, "patch")
	want(pods, "list")
	return append(wanted, permission{kind: pods, subresource: "log", verb: "get"})
}

// checkPermissions returns the kinds that bench may not create.
func (in *inspection) checkPermissions(ctx context.Context) map[kind]bool {
	wanted := in.wantedPermissions()
	var asking errgroup.Group
	for i := range wanted {
		asking.Go(func() error { return in.ask(ctx, &wanted[i]) })
	}
	if err := asking.Wait(); err != nil {
		in.unchecked("your permissions", err)
		return nil
	}
	denied, verbs := map[kind]bool{}, map[string][]string{}
	for _, p := range wanted {
		switch {
		case p.allowed:
		case p.subresource != "":
			in.warn("you may not read pods' logs in namespace %s, so the run will have none: deploy/rbac.yaml grants it", in.Namespace)
		default:
			verbs[p.kind.resource] = append(verbs[p.kind.resource], p.verb)
			denied[p.kind] = denied[p.kind] || p.verb == "create"
		}
	}
	var lacking []string
	for _, resource := range sortedKeys(verbs) {
		lacking = append(lacking, strings.Join(verbs[resource], ", ")+" "+resource)
	}
	if len(lacking) > 0 {
		in.problem("in namespace %s you may not: %s. deploy/rbac.yaml grants what bench needs", in.Namespace, strings.Join(lacking, "; "))
	}
	return denied
}

func (in *inspection) ask(ctx context.Context, p *permission) error {
	review := &unstructured.Unstructured{Object: object{
		"apiVersion": accessReviews.gvr().GroupVersion().String(), "kind": accessReviews.name,
		"spec": object{"resourceAttributes": object{
			"namespace": in.Namespace, "group": p.kind.group, "resource": p.kind.resource, "subresource": p.subresource, "verb": p.verb,
		}},
	}}
	return in.call(ctx, func(ctx context.Context) error {
		reply, err := in.resource(accessReviews).Create(ctx, review, metav1.CreateOptions{})
		if err == nil {
			p.allowed = dig(reply.Object, "status", "allowed") == true
		}
		return err
	})
}

// dryRun has the API server validate and admit each object. A name in use is Claim's affair.
func (in *inspection) dryRun(ctx context.Context, manifests []manifest) {
	for _, m := range manifests {
		switch err := in.create(ctx, m.redacted(), true); {
		case err == nil || apierrors.IsAlreadyExists(err):
		case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
			in.problems = append(in.problems, failure.Input("the cluster rejects %s %s, which `bench render` shows: %w", m.kind.name, m.name, err))
		default:
			in.problem("the cluster refuses %s %s: %w", m.kind.name, m.name, err)
		}
	}
}
