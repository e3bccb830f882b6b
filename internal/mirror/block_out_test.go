package mirror_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service/status"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/view/notice"
)

var recheck = mirror.Options{Recheck: true}

func (r *rig) undoBlock(digest string) {
	request := r.blockOf(digest)
	request.Undo = true
	Must(r.tryBlock(request))(r.T)
}

// blockNotices returns what status says of app, and whether a block needs a person.
func (r *rig) blockNotices() (said string, unfinished bool) {
	report := status.OfMirror(&r.config.Mirror, []*state.Repository{r.record()}, "")
	for _, f := range report.Findings {
		n := notice.Of(f, problem.Target{})
		said += n.Detail + "; " + n.Do + "\n"
		unfinished = unfinished || f.Code == status.BlockUnfinished && f.NeedsPerson
	}
	return said, unfinished
}

func TestADeletedPlatformStaysOutUntilItsOwnBlockIsLifted(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		digests := r.follow(one, two)
		arm := platformDigests(two)[1]
		signature := r.from.Push("app:"+tags.Cosign(arm)[0], Artifact("a platform's signature"))
		r.sync(recheck)
		r.block("v1")

		fix := r.from.Push("app:v1", withArmOf("fixed", "two"))
		results := r.sync()
		Equal(t, "a run", outcomes(results), "v1 skip blocked!")
		Equal(t, "the platform that it names", results[0].BlockedBy, arm)
		Equal(t, "what got in", r.stillThere(fix, arm, signature), nil)
		said, _ := r.blockNotices()
		Contains(t, said, "contains the blocked "+arm, "deleted with "+digests[1], "--undo", "app@"+arm)

		r.undoBlock(arm)
		r.sync()
		Equal(t, "the tag", r.to.Pull("app:v1"), fix)
		Equal(t, "the platform's signature", r.stillThere(signature), []string{signature})
		r.block(digests[1])
		Equal(t, "the tag after a repeat of the block", r.to.Pull("app:v1"), fix)
		Equal(t, "the platform is blocked again", r.record().Blocks.Has(arm), false)

		r.from.Push("app:v1", two)
		Equal(t, "the image itself", outcomes(r.sync()), "v1 skip blocked!")
		r.undoBlock(digests[1])
		Equal(t, "blocks left", len(r.record().Blocks), 0)
	})
}

func TestAPartThatWasNamedOutlastsItsImagesBlock(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		bad, arm := r.follow(one)[0], platformDigests(one)[1]
		r.block(bad)
		r.block(arm)
		r.undoBlock(bad)
		Equal(t, "a run", outcomes(r.sync()), "v1 skip blocked!")
		Equal(t, "what got in", r.stillThere(bad, arm), nil)
	})
}

func TestABlockedAttachmentStaysOutAtARecheck(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		image := r.follow(one)[0]
		blocked := []string{r.from.Attach("app@"+image, "a bad SBOM")}
		for _, tag := range tags.Cosign(image) {
			blocked = append(blocked, r.from.Push("app:"+tag, Artifact(tag)))
		}
		other := r.from.Attach("app@"+image, "a good SBOM")
		r.sync(recheck)
		for _, digest := range blocked {
			r.block(digest)
		}
		Equal(t, "the referrers after the block", r.to.Referrers("app@"+image), []string{other})
		r.sync(recheck)
		Equal(t, "what came back", r.stillThere(blocked...), nil)

		for _, digest := range blocked {
			r.undoBlock(digest)
		}
		r.sync(recheck)
		Equal(t, "once the blocks are lifted", r.stillThere(blocked...), blocked)
	})
}

func TestABlockedSignatureStaysOutOfEveryRegionWhenUpstreamAddsToItsTag(t *testing.T) {
	withRegions(t, func(t *testing.T, r *rig) {
		image := r.from.Push("app:v1", one)
		r.from.SignTag("app@"+image, NewKey(t))
		r.deploy(appV1, bothRegions)
		tag := "app:" + tags.Cosign(image)[0]
		bad := r.to.Digest(tag)
		r.block(bad)
		Must(r.runEverywhere(recheck))(t)
		Equal(t, "after a recheck", r.everywhere(tag), thrice(""))

		r.from.SignTag("app@"+image, NewKey(t))
		results := Must(r.runEverywhere(recheck))(t)
		Equal(t, "with another signature beside it", r.everywhere(tag), thrice(""))
		Contains(t, results[0].Notes, "contains the blocked "+bad)
	})
}

func TestALostImageIsNotRestoredWithABlockedPlatform(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := local(w, t.TempDir())
		digests := r.follow(one, withArmOf("bad", "one"))
		OK(t, r.rollBack())
		r.to.Delete("app@" + digests[0])
		for _, tag := range r.stillThere("v1", tags.Was("v1", digests[0])) {
			r.deleteOurs(tag)
		}
		r.block(digests[1])
		_, err := r.run(mirror.Options{})
		arm := platformDigests(one)[1]
		Contains(t, err, "contains the blocked "+arm)
		Equal(t, "what came back", r.stillThere(arm), nil)
	})
}

func TestAChartsBlockFollowsItsArchiveThoughTheIndexHasNoDigests(t *testing.T) {
	for _, by := range []string{"archive", "tag", "manifest, before it arrives"} {
		t.Run(by, func(t *testing.T) {
			chartsBothWays(t, func(t *testing.T, r chartRig) {
				archive := r.publish("1.0.0", "bad")
				r.charts.List("app", "1.0.0", "urls: [app-1.0.0.tgz]")
				r.want("")
				manifest := r.sync()[0].Digest
				switch by {
				case "archive":
					r.block(archive)
				case "tag":
					r.block("1.0.0")
				default: // so the block cannot learn the archive
					r.block(manifest)
					r.undoBlock(manifest)
					Equal(t, "the archive is known", slices.Contains(r.block(manifest).With, archive), false)
				}
				Equal(t, "what is left", r.stillThere("1.0.0", manifest), nil)

				r.charts.Put("app-1.0.0.tgz.prov", ChartProvenance(archive))
				r.charts.List("app", "1.0.0", "urls: [app-1.0.0.tgz]", "created: 2030-01-01T00:00:00Z")
				Equal(t, "with provenance", outcomes(r.sync()), "1.0.0 skip blocked!")
				Equal(t, "what came back", r.stillThere("1.0.0"), nil)

				fixed := r.publish("1.0.0", "fixed")
				r.sync()
				r.serves("1.0.0", fixed)
			})
		})
	}
}

func TestABlockThatIsKilledAtAnyCallIsFinishedOrShown(t *testing.T) {
	try := func(t *testing.T, f fault.Fault) (calls int) {
		withRegions(t, func(t *testing.T, r *rig) {
			good := r.from.Push("app:v1", one)
			r.deploy(appV1, bothRegions)
			bad := r.from.Push("app:v1", two)
			r.Sweep()
			r.deploy(appV1, "regions: ["+oregon+"]") // Ireland is dropped, and keeps the image
			left := func() []string {
				return slices.Compact(slices.Concat(r.everywhere("app@"+bad), r.everywhere("app@"+platformDigests(two)[0])))
			}
			calls, _ = r.attemptBlock(f)
			if r.record().Blocks.Has(bad) && !slices.Equal(left(), []string{""}) {
				results, err := r.runEverywhere(mirror.Options{})
				Contains(t, err, "is unfinished")
				Contains(t, problem.Target{}.Explain(results[0].Problem), "block --apply app@"+bad)
				_, shown := r.blockNotices()
				Equal(t, "status shows it", shown, true)
				Equal(t, "the tag at home and in Oregon", r.everywhere("app:v1")[:2], []string{good, good})
			}

			r.block(bad)
			Equal(t, "what is left", left(), []string{""})
			Equal(t, "the tag", r.everywhere("app:v1"), thrice(good))
			_, shown := r.blockNotices()
			Equal(t, "status still shows it", shown, false)
			Must(r.runEverywhere(mirror.Options{}))(t)
		})
		return calls
	}
	calls := try(t, fault.Fault{})
	if calls < 40 {
		t.Fatalf("it makes %d calls, so the test is not seeing them", calls)
	}
	for at := 1; at <= calls; at += Size(1, 9) {
		t.Run(fmt.Sprint(at), func(t *testing.T) { try(t, fault.Fault{At: at, Dies: true, Kind: fault.ReplyLost}) })
	}
}
