package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// retryInterval does not grow, so that the cluster recovers as soon as its API server does.
const retryInterval = 300 * time.Millisecond

// mirror holds a resource's objects, kept current by a watch. They must not be changed.
type mirror struct {
	changed func(item *unstructured.Unstructured, gone bool) // may be nil
	mu      sync.Mutex
	items   map[types.UID]*unstructured.Unstructured
}

func (c *Cluster) mirror(resource schema.GroupVersionResource, selector string, changed func(*unstructured.Unstructured, bool)) *mirror {
	m := &mirror{changed: changed, items: map[types.UID]*unstructured.Unstructured{}}
	c.workers.Go(func() {
		for running := true; running; running = pause(c.ctx, retryInterval) {
			m.follow(c.ctx, c.Dynamic.Resource(resource), selector)
		}
	})
	return m
}

// follow lists, then watches until the watch breaks.
func (m *mirror) follow(ctx context.Context, resource dynamic.ResourceInterface, selector string) {
	list, err := resource.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return
	}
	for _, known := range m.all() {
		if !slices.ContainsFunc(list.Items, func(item unstructured.Unstructured) bool { return item.GetUID() == known.GetUID() }) {
			m.set(known, true)
		}
	}
	for _, item := range list.Items {
		m.set(&item, false)
	}
	watcher, err := resource.Watch(ctx, metav1.ListOptions{LabelSelector: selector, ResourceVersion: list.GetResourceVersion()})
	if err != nil {
		return
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		item, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return
		}
		m.set(item, event.Type == watch.Deleted)
	}
}

func (m *mirror) set(item *unstructured.Unstructured, gone bool) {
	m.mu.Lock()
	if gone {
		delete(m.items, item.GetUID())
	} else {
		m.items[item.GetUID()] = item
	}
	m.mu.Unlock()
	if m.changed != nil {
		m.changed(item, gone)
	}
}

func (m *mirror) all() []*unstructured.Unstructured {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.items))
}

func (m *mirror) find(namespace, name string) *unstructured.Unstructured {
	for _, item := range m.all() {
		if item.GetNamespace() == namespace && item.GetName() == name {
			return item
		}
	}
	return nil
}
