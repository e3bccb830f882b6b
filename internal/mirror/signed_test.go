package mirror_test

import (
	"testing"

	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/gc"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/view/words"
)

// signerAddedLater mirrors a signed image, another key's and a signed one, and only then requires the signature.
func (r *rig) signerAddedLater(t *testing.T, keys ...string) (good, bad, last string) {
	key := NewKey(t)
	r.configure(app, keys...)
	good = r.release("app:v1", one, key)
	r.sync()
	bad = r.release("app:v1", two, NewKey(t))
	r.sync()
	last = r.release("app:v1", three, key)
	r.sync()
	r.configure(app, append(keys, trusting(t, key))...)
	return good, bad, last
}

// rewriteRecord changes the record of app:v1, as another run would have left it.
func (r *rig) rewriteRecord(change func(*state.Tag)) {
	handle := Must(state.Load[state.Repository](r.T.Context(), r.store(), state.RepositoryKey("app")))(r.T)
	change(handle.Record.Tags["v1"])
	OK(r.T, handle.Save(r.T.Context()))
}

func TestARollbackGoesOnlyWhereTheSignersAdmit(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		good, bad, last := r.signerAddedLater(t)
		Contains(t, r.failing(plan.RollBack{Tag: "v1", To: bad})[0].Error, "refused to go back to "+bad, "another key")
		Equal(t, "the tag, after the refusal", r.to.Pull("app:v1"), last)
		Equal(t, "held", r.record().Tags["v1"].Held, false)

		result := r.sync(plan.RollBack{Tag: "v1"})[0]
		Equal(t, "requests to upstream", r.pulls()+r.from.Counts()["manifest HEAD"], 0)
		Equal(t, "the tag", r.to.Pull("app:v1"), good)
		Contains(t, words.Describe(result, ""), "passed over "+bad, "another key")
	})
}

func TestALaterRunFinishesNoRollbackToARefusedImage(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		_, bad, last := r.signerAddedLater(t)
		r.rewriteRecord(func(t *state.Tag) { t.Intent = &state.TagIntent{Image: t.Previous[1], HoldChange: state.Rollback} })
		Contains(t, r.failing()[0].Error, "refused to go back to "+bad)
		Equal(t, "the tag", r.to.Pull("app:v1"), last)
		Equal(t, "the next run", outcomes(r.sync()), "v1 skip")
	})
}

func TestARunVerifiesTheEarlierImagesWhoseSignaturesTheMirrorLacks(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		good, _, _ := r.signerAddedLater(t, "defaults: {platforms: [linux/arm64]}")
		Contains(t, r.failing(plan.RollBack{Tag: "v1"})[0].Error, "no signature in the mirror")
		r.sync()
		r.sync(plan.RollBack{Tag: "v1"})
		Equal(t, "the tag", r.record().Tags["v1"].Upstream, good)
	})
}

func TestABlockMovesBackOnlyWhereTheSignersAdmit(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		good, bad, last := r.signerAddedLater(t)
		notes := r.block(last).Notes
		Equal(t, "the tag", r.to.Pull("app:v1"), good)
		Equal(t, "notes", len(notes), 1)
		Equal(t, "the note's code", notes[0].Code, gc.PassedOver)
		Equal(t, "its digest", notes[0].Digest, bad)
	})
}

func TestARegionCopiesOnlyWhatThePresentSignersAdmitted(t *testing.T) {
	home := &state.Repository{Tags: map[string]*state.Tag{"v1": {
		Image: state.Image{Upstream: "A", Digest: "a"}, Verdicts: map[string]state.Verdict{"A": {Signers: "old", Admitted: true}},
	}}}
	for signers, refused := range map[string]bool{"": false, "old": false, "new": true} {
		step := plan.Decide(plan.Facts{Want: plan.SelectForRegion(home, "").Run[0], Rules: plan.Rules{Replica: true, Signers: signers}})
		Equal(t, "under the signers "+signers, []bool{step.Problem.Has(problem.RegionUnverified), step.Write}, []bool{refused, !refused})
	}
}

func TestAnUnsignedImageDoesNotReplaceASignedOne(t *testing.T) {
	key := NewKey(t)
	arrives := func(r *rig, digest string) {
		r.from.SignBundle("app@"+digest, key)
		r.sync()
	}
	accepted := func(r *rig, digest string) { r.sync(plan.Resume{Tag: "v1", Digest: digest}) }
	for name, row := range map[string]struct {
		defaults string
		end      func(r *rig, digest string)
	}{
		"a signature arrives":  {defaults: "{}", end: arrives},
		"a person accepts it":  {defaults: "{}", end: accepted},
		"with fewer platforms": {defaults: "{platforms: [linux/arm64]}", end: arrives},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, r *rig) {
				r.from = r.Upstream(true) // without the API, the list of referrers is itself a manifest
				r.configure(app, "defaults: "+row.defaults)
				r.from.SignBundle("app@"+r.from.Push("app:v1", one), key)
				ours := r.sync()[0].Digest
				b := r.from.Push("app:v1", two)
				r.from.Attach("app@"+b, "an SBOM")

				Equal(t, "the first run", outcomes(r.failing()), "v1 fail unsigned!")
				Equal(t, "the next run", outcomes(r.failing()), "v1 fail unsigned")
				Equal(t, "its pulls", r.pulls(), 0)
				Contains(t, r.preview()[0].Error, b+" is unsigned")
				for _, op := range []plan.Operation{plan.Resume{Tag: "v1"}, plan.Resume{Tag: "v1", Force: true}, mirror.Options{Force: true}} {
					Contains(t, r.failing(op)[0].Error, b+" is unsigned")
					Equal(t, "the tag", r.to.Pull("app:v1"), ours)
				}

				row.end(r, b)
				Equal(t, "in the end", []string{outcomes(r.sync()), r.record().Tags["v1"].Upstream}, []string{"v1 skip", b})
			})
		})
	}
}

func TestOnlyUpstreamsSignaturesCountAsWasSigned(t *testing.T) {
	key := NewKey(t)
	bothWays(t, func(t *testing.T, r *rig) {
		r.configure(app)
		a := r.from.Push("app:v1", one)
		r.from.Attach("app@"+a, "an SBOM")
		r.sync()
		r.to.SignTag("app@"+a, key)
		r.to.SignBundle("app@"+a, key)
		r.sync(mirror.Options{Recheck: true})
		r.from.Push("app:v1", two)
		Equal(t, "after the user's own signatures", outcomes(r.sync()), "v1 move")

		c := r.release("app:v1", three, key)
		r.sync()
		r.from.Delete("app:" + tags.Cosign(c)[0])
		r.sync(mirror.Options{Recheck: true})
		r.from.Push("app:v1", smallA)
		Equal(t, "after upstream has deleted its own", outcomes(r.failing()), "v1 fail unsigned!")
	})
}

func TestAReleasedRecordsUnsignedMarkStaysUntilItIsAccepted(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.configure(app)
		a := r.from.Push("app:v1", one)
		r.sync()
		r.rewriteRecord(func(t *state.Tag) { t.Unsigned = a })
		Equal(t, "the mark", r.sync()[0].Unsigned, true)

		b := r.from.Push("app:v1", two)
		Equal(t, "another unsigned image", outcomes(r.failing(plan.Resume{Tag: "v1"})), "v1 fail unsigned!")
		Equal(t, "the mark then", r.record().Tags["v1"].LostSignature(), true)
		r.sync(plan.Resume{Tag: "v1", Digest: b})
		Equal(t, "the mark in the end", r.sync()[0].Unsigned, false)
	})
}

func TestAnImageThatWasSignedAfterItsCopyCountsAsSigned(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		first := r.from.Push("app:v1", one)
		r.configure(app)
		r.sync()
		r.from.SignTag("app@"+first, NewKey(t))
		r.from.Push("app:v1", two)
		r.failing()
		Equal(t, "the tag", r.to.Pull("app:v1"), first)
	})
}

func TestASignatureOnAPlatformsManifestCountsWithoutSigners(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		key := NewKey(t)
		r.from.Push("app:v1", one)
		r.from.SignTag("app@"+armOf(one), key)
		r.configure(app, justArm)
		r.sync()
		r.from.Push("app:v1", two)
		r.failing()
		Equal(t, "the tag, while the new manifest is unsigned", r.to.Pull("app:v1"), armOf(one))

		r.from.SignTag("app@"+armOf(two), key)
		r.sync()
		Equal(t, "the tag, once it is signed", r.to.Pull("app:v1"), armOf(two))
	})
}

func TestAnImageStaysSignedWhenAnUnsignedIndexListsIt(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.configure(app, justArm)
		r.release("app:v1", one, NewKey(t))
		r.sync()
		r.from.Push("app:v1", two)
		r.failing()
		r.from.Push("app:v1", listing(one, "s390x", nil))
		r.sync()
		r.from.Push("app:v1", three)
		r.failing()
		Equal(t, "the tag", r.to.Pull("app:v1"), armOf(one))
	})
}
