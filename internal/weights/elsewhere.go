package weights

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/weights/quantize"
)

const maxReceiptBytes = 64 << 20

// conversions keeps the runs of a matrix from each ordering the same weights.
var conversions sync.Map

// convertElsewhere has another machine quantize and publish, unless every store has the result.
func (s *Supply) convertElsewhere(ctx context.Context, model Model, log io.Writer) (_ Model, location string, err error) {
	published, err := s.PublishedAs(model)
	if err != nil {
		return model, "", err
	}
	turn, _ := conversions.LoadOrStore(published.Key, make(chan struct{}, 1))
	s.Progress.Say("waiting for the same work of another run")
	select {
	case turn.(chan struct{}) <- struct{}{}:
		defer func() { <-turn.(chan struct{}) }()
	case <-ctx.Done():
		return model, "", ctx.Err()
	}
	missing, err := s.storesWithout(ctx, published)
	if err == nil && len(missing) > 0 {
		model.publishedElsewhere = true
		if err = s.ConvertElsewhere(ctx, model, log); err == nil {
			missing, err = s.storesWithout(ctx, published)
		}
	}
	if err != nil || len(missing) > 0 {
		return model, "", cmp.Or(err, errors.New("the Job ended, but its result is not published; give pods the same store, and a runner_image of this version"))
	}
	if published.Mode != "none" {
		model.Result.Receipt, err = s.readReceipt(ctx, published)
	}
	return model, s.S3().Location(published), err
}

// readReceipt gives the sizes, errors and warnings of a conversion that ran elsewhere.
func (s *Supply) readReceipt(ctx context.Context, published publish.Model) (receipt quantize.Receipt, err error) {
	bucket := s.S3()
	folder := strings.TrimPrefix(bucket.Location(published), bucket.Client.URL(""))
	encoded, err := bucket.Client.Get(ctx, folder+quantize.ReceiptName, maxReceiptBytes)
	if err == nil {
		err = json.Unmarshal(encoded, &receipt)
	}
	if err != nil {
		return receipt, fmt.Errorf("cannot read %s in %s: %w", quantize.ReceiptName, bucket.Location(published), err)
	}
	return receipt, nil
}
