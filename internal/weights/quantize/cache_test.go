package quantize

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestConcurrentRunsShareOneConversion(t *testing.T) {
	cache, dir := useEmptyCache(t), tinyModels(t)[0].write(t)
	var (
		results [6]Result
		group   sync.WaitGroup
	)
	for i := range results {
		group.Go(func() {
			var err error
			if results[i], err = Cached(t.Context(), Job{Source: dir, Mode: "q8_0"}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	conversions := 0
	for _, got := range results {
		if got.Path != results[0].Path || got.Receipt.Bytes != int64(len(readFile(t, got.Path))) ||
			got.Receipt.SourceBytes != int64(len(readFile(t, filepath.Join(dir, "model.safetensors")))) {
			t.Errorf("got %+v", got)
		}
		if !got.Reused {
			conversions++
		}
	}
	if conversions != 1 {
		t.Errorf("%d conversions", conversions)
	}
	wantEntries(t, cache, 1)
}

func TestCacheKey(t *testing.T) {
	useEmptyCache(t)
	m := tinyModels(t)[0]
	dir, other := m.write(t), m.write(t)
	expect := func(job Job, reused bool) {
		t.Helper()
		if got, err := Cached(t.Context(), job); err != nil || got.Reused != reused {
			t.Errorf("%+v: reused is %t (%v), want %t", job, got.Reused, err, reused)
		}
	}
	expect(Job{Source: dir, Mode: "f16"}, false)
	expect(Job{Source: dir, Mode: "f16"}, true)
	expect(Job{Source: dir, Mode: "q8_0"}, false)
	must(t, os.Chtimes(filepath.Join(dir, "model.safetensors"), time.Time{}, time.Unix(1e9, 0)))
	expect(Job{Source: dir, Mode: "f16"}, false)
	expect(Job{Source: dir, SourceID: "a/b@1", Mode: "f16"}, false)
	expect(Job{Source: other, SourceID: "a/b@1", Mode: "f16"}, true)
	expect(Job{Source: dir, SourceID: "a/b@2", Mode: "f16"}, false)
}

func TestDamagedAndAbandonedEntriesAreReplaced(t *testing.T) {
	cache, dir := useEmptyCache(t), tinyModels(t)[0].write(t)
	first := convert(t, dir, "f16")
	want := readFile(t, first.Path)
	must(t, os.Truncate(first.Path, first.Receipt.Bytes-100))
	must(t, os.CopyFS(filepath.Dir(first.Path)+".partial", os.DirFS(filepath.Dir(first.Path))))
	if again := convert(t, dir, "f16"); again.Reused || !bytes.Equal(readFile(t, again.Path), want) {
		t.Errorf("the damaged file was kept: %+v", again)
	}
	wantEntries(t, cache, 1)
}

func TestWeightsInUseAreNotPruned(t *testing.T) {
	cache, dir := useEmptyCache(t), tinyModels(t)[0].write(t)
	release := Hold(convert(t, dir, "f16").Path)
	entries, err := Entries()
	must(t, err)
	for _, want := range []bool{false, true} {
		if removed, err := entries[0].Remove(); removed != want || err != nil {
			t.Errorf("removed: %v, %v; want %v", removed, err, want)
		}
		release()
	}
	wantEntries(t, cache, 0)
}

func TestInterruptionLeavesNothing(t *testing.T) {
	cache, dir := useEmptyCache(t), tinyModels(t)[0].write(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := Cached(ctx, Job{Source: dir, Mode: "f16", Progress: func(_, _ int64) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantEntries(t, cache, 0)
}

func TestSourceThatChangesIsNotKept(t *testing.T) {
	cache, dir := useEmptyCache(t), tinyModels(t)[0].write(t)
	_, err := Cached(t.Context(), Job{Source: dir, Mode: "f16", Progress: func(_, _ int64) {
		_ = os.Chtimes(filepath.Join(dir, "model.safetensors"), time.Time{}, time.Unix(1e9, 0))
	}})
	wantInputError(t, err, "changed while")
	wantEntries(t, cache, 0)
}

func TestWaitForTheLockEndsWithTheContext(t *testing.T) {
	entry := filepath.Join(t.TempDir(), "entry")
	synctest.Test(t, func(t *testing.T) {
		held, err := lockEntry(t.Context(), entry)
		must(t, err)
		defer held.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := lockEntry(ctx, entry); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestProgressRisesToTheSourceSize(t *testing.T) {
	useEmptyCache(t)
	m := tinyModels(t)[0]
	var last int64
	_, err := Cached(t.Context(), Job{Source: m.write(t), Mode: "f16", Progress: func(done, total int64) {
		if done <= last || total != 2*m.Parameters {
			t.Errorf("%d of %d after %d", done, total, last)
		}
		last = done
	}})
	if err != nil || last != 2*m.Parameters {
		t.Errorf("ended at %d with %v", last, err)
	}
}

func TestUnusableCacheNamesTheRemedy(t *testing.T) {
	dir := tinyModels(t)[0].write(t)
	t.Setenv("BENCH_CACHE", filepath.Join(dir, "config.json"))
	if _, err := Cached(t.Context(), Job{Source: dir, Mode: "f16"}); err == nil || !strings.Contains(err.Error(), "set BENCH_CACHE") {
		t.Errorf("got %v", err)
	}
}

func TestReadyGGUFIsServedAsItIs(t *testing.T) {
	useEmptyCache(t)
	ready := convert(t, tinyModels(t)[0].write(t), "q8_0")
	for _, source := range []string{ready.Path, filepath.Dir(ready.Path)} {
		if got := convert(t, source, "none"); got.Path != ready.Path || got.Receipt.Bytes != ready.Receipt.Bytes {
			t.Errorf("got %+v, want %+v", got, ready)
		}
		wantInputError(t, Check(Job{Source: source, Mode: "fp8"}), "already a GGUF", "mode none")
	}
}
