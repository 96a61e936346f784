package store

import "context"

// Exceeds reports more runs than so many, from the index alone.
func (s *Store) Exceeds(ctx context.Context, most int) (bool, error) {
	for _, err := range s.entries(ctx, "") {
		if most--; err != nil || most < 0 {
			return err == nil, err
		}
	}
	return false, nil
}
