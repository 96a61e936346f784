package kube

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type permission struct {
	kind        kind
	subresource string
	verb        string
	allowed     bool
}

func (in *inspection) wantedPermissions(manifests []manifest) []permission {
	var wanted []permission
	want := func(k kind, verbs ...string) {
		for _, verb := range verbs {
			wanted = append(wanted, permission{kind: k, verb: verb})
		}
	}
	made := []kind{configMaps, jobs, deployments, services}
	if in.server.Target == TargetKServe {
		made = []kind{configMaps, jobs, inferenceServices}
	}
	for _, m := range manifests {
		made = append(made, m.kind)
	}
	for _, k := range madeKinds {
		if slices.Contains(made, k) {
			want(k, "create", "get", "list", "delete")
		}
	}
	for _, renewed := range []kind{configMaps, jobs, secrets} {
		if slices.Contains(made, renewed) {
			want(renewed, "patch")
		}
	}
	want(pods, "list")
	return append(wanted, permission{kind: pods, subresource: "log", verb: "get"})
}

// checkPermissions returns the kinds that bench may not create.
func (in *inspection) checkPermissions(ctx context.Context, manifests []manifest) map[kind]bool {
	wanted := in.wantedPermissions(manifests)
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
