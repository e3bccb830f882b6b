package layer

import (
	"context"
	"slices"

	"github.com/restock/restock/internal/layer/versions"
)

// findJumpedOver returns, by region, the versions on no record that a rollback to a number at home went past.
// Someone else published them. Further regions have their own numbers, so there it goes by the bytes.
// With an error, it still returns those that it found.
func findJumpedOver(ctx context.Context, r *record, to int64) (map[string][]int64, error) {
	from := r.rec.First
	if abandoned := r.rec.Release(r.rec.Abandoned); abandoned != nil {
		from = max(from, abandoned.NumberIn(r.home))
	}
	if from <= to+1 {
		return nil, nil
	}
	hashes, err := unrecordedHashes(ctx, r, r.home, func(number int64) bool { return to < number && number < from })
	if err != nil {
		return nil, err
	}
	jumped, content := map[string][]int64{}, map[string]bool{}
	for number, hash := range hashes {
		if hash != r.current().SHA256 {
			jumped[r.home], content[hash] = append(jumped[r.home], number), true
		}
	}
	if len(content) == 0 {
		return nil, nil
	}
	for _, region := range slices.DeleteFunc(r.regions(), func(region string) bool { return region == r.home }) {
		hashes, err := unrecordedHashes(ctx, r, region, func(int64) bool { return true })
		if err != nil {
			return jumped, err
		}
		for number, hash := range hashes {
			if content[hash] {
				jumped[region] = append(jumped[region], number)
			}
		}
	}
	return jumped, nil
}

// unrecordedHashes returns, by number, the SHA-256 of a region's wanted versions that no release has.
func unrecordedHashes(ctx context.Context, r *record, region string, wanted func(number int64) bool) (map[int64]string, error) {
	listed, err := versions.List(ctx, r.lambda(region), r.spec.Name)
	if err != nil {
		return nil, err
	}
	hashes := map[int64]string{}
	for _, number := range listed {
		if !wanted(number) || r.rec.ReleaseOf(region, number) != nil {
			continue
		}
		v, err := versions.Get(ctx, r.lambda(region), r.spec.Name, number)
		if err != nil {
			return nil, err
		}
		if hash := versions.SHA256(v); hash != "" {
			hashes[number] = hash
		}
	}
	return hashes, nil
}
