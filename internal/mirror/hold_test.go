package mirror_test

import (
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/service"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/view"
)

func (r *rig) resumeIsRefused() {
	r.T.Helper()
	got := r.failing(plan.Resume{Tag: "v1"})[0]
	Equal(r.T, "why the resume failed", got.Problem.Code, problem.ResumeRolledBack)
	tag := r.record().Tags["v1"]
	Equal(r.T, "held, and failing", []bool{tag.Held, tag.Failure != ""}, []bool{true, false})
}

func TestARollbackGoesToADigestOfOursOrUpstreams(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.configure("{source: 'UP/app:v1', target: app, platforms: linux/arm64}")
		a, ourA := r.from.Push("app:v1", one), r.sync()[0].Digest
		_, ourB := r.from.Push("app:v1", two), r.sync()[0].Digest
		_, ourC := r.from.Push("app:v1", three), r.sync()[0].Digest

		Equal(t, "where it came from", r.sync(plan.RollBack{Tag: "v1", To: ourB})[0].RolledBackFrom, ourC)
		again := r.sync(plan.RollBack{Tag: "v1", Reason: "INC-9"})[0]
		Equal(t, "a repeat: already held", again.AlreadyHeld, true)
		Equal(t, "a repeat: the digest", again.Digest, ourB)
		Equal(t, "a repeat: the earlier one", again.Earlier, ourA)
		for range 2 {
			r.sync(plan.RollBack{Tag: "v1", To: a})
			Equal(t, "the tag, and the reason", []string{r.to.Pull("app:v1"), r.record().Tags["v1"].Reason}, []string{ourA, "INC-9"})
		}
		r.resumeIsRefused()
	})
}

func TestAResumeTakesWhatWasRolledBackOnlyWhenTold(t *testing.T) {
	for name, byDigest := range map[string]bool{"--force": false, "--digest": true} {
		bothWays(t, func(t *testing.T, r *rig) {
			digests := r.follow(one, two, three)
			r.sync(plan.RollBack{Tag: "v1", To: digests[0]})
			r.resumeIsRefused()
			r.from.Push("app:v1", two) // which the rollback passed over
			r.resumeIsRefused()
			Equal(t, "the tag", r.to.Digest("app:v1"), digests[0])

			told := plan.Resume{Tag: "v1", Force: true}
			if byDigest {
				told = plan.Resume{Tag: "v1", Digest: digests[1]}
			}
			Equal(t, name, []string{outcomes(r.sync(told)), r.to.Pull("app:v1")}, []string{"v1 move", digests[1]})
			history := r.record().History
			Equal(t, "repeats", []string{outcomes(r.sync(told)), outcomes(r.sync(plan.Resume{Tag: "v1"}))}, []string{"v1 skip", "v1 skip"})
			Equal(t, "the history after them", r.record().History, history)
		})
	}
}

func TestAResumeKeepsTheHoldThoughTheBadImageWouldWait(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.follow(one, two)
		OK(t, r.rollBack())
		r.configure("{source: 'UP/app:v1', target: app, minAge: 3d}")
		r.resumeIsRefused()
		Equal(t, "with force", outcomes(r.sync(plan.Resume{Tag: "v1", Force: true})), "v1 move")
	})
}

func TestAHoldOutlivesABlockOfItsImage(t *testing.T) {
	histories := map[string]func(*rig) []string{
		"A, B":    func(r *rig) []string { return r.follow(one, two) },
		"B, A, B": func(r *rig) []string { return r.follow(two, one, two)[1:] },
	}
	for name, history := range histories {
		bothWays(t, func(t *testing.T, r *rig) {
			digests := history(r)
			OK(t, r.rollBack())
			r.block(digests[0])
			r.sync()
			r.sync(plan.RollBack{Tag: "v1", Reason: "INC-9"})
			r.sync()
			Equal(t, name+": the tag, and the reason", []string{r.to.Digest("app:v1"), r.record().Tags["v1"].Reason}, []string{"", "INC-9"})
			r.resumeIsRefused()

			fix := r.from.Push("app:v1", three)
			r.sync()
			Equal(t, name+": before the resume", r.to.Digest("app:v1"), "")
			r.sync(plan.Resume{Tag: "v1"})
			Equal(t, name+": after it", r.to.Pull("app:v1"), fix)
		})
	}
}

func TestAHoldOutlivesABlockOfItsImageInEveryRegion(t *testing.T) {
	withRegions(t, func(t *testing.T, r *rig) {
		a := r.from.Push("app:v1", one)
		r.deploy(appV1, bothRegions)
		b := r.from.Push("app:v1", two)
		r.Sweep()
		Must(r.runEverywhere(plan.RollBack{Tag: "v1"}))(t)
		r.block(a)
		time.Sleep(24 * time.Hour)
		r.Sweep()
		Equal(t, "the tag", r.everywhere("app:v1"), thrice(""))
		Must(r.runEverywhere(plan.Resume{Tag: "v1", Force: true}))(t)
		Equal(t, "after the resume", r.everywhere("app:v1"), thrice(b))
	})
}

// rollBackWithoutIreland has app:v1 at three images in turn, and then rolls it back while Ireland refuses writes.
func (r *rig) rollBackWithoutIreland() (digests []string, run service.Run) {
	digests = append(digests, r.from.Push("app:v1", one))
	r.deploy(appV1, bothRegions)
	for _, image := range []v1.ImageIndex{two, three} {
		digests = append(digests, r.from.Push("app:v1", image))
		r.Sweep()
	}
	r.failRegion(ireland, cloud.ErrDenied)
	defer r.failRegion(ireland, nil)
	run.Results, run.Err = r.runEverywhere(plan.RollBack{Tag: "v1"})
	run.NamesTag = true
	return digests, run
}

func TestARollbackThatMissedARegionSaysSoAndARepeatFinishesIt(t *testing.T) {
	withRegions(t, func(t *testing.T, r *rig) {
		digests, run := r.rollBackWithoutIreland()
		var out Buffer
		printer := view.Printer{Stdout: &out, Stderr: &out}
		Contains(t, printer.Run(run, false), "failed")
		Contains(t, out.String(), "restored "+digests[1], "is rolled back in the home region and "+oregon+", but not in "+ireland)
		Equal(t, "at first", r.everywhere("app:v1"), []string{digests[1], digests[1], digests[2]})

		Must(r.runEverywhere(plan.RollBack{Tag: "v1"}))(t)
		Equal(t, "after the repeat", r.everywhere("app:v1"), thrice(digests[1]))
	})
}

func TestARegionThatMissedARollbackLosesTheTagWhenHomeDoes(t *testing.T) {
	withRegions(t, func(t *testing.T, r *rig) {
		digests, _ := r.rollBackWithoutIreland()
		r.block(digests[0])
		r.block(digests[1])
		Equal(t, "the tag", r.everywhere("app:v1"), thrice(""))
		Equal(t, "the image that was rolled back", r.everywhere("app:"+tags.Was("v1", digests[2])), thrice(digests[2]))
		Must(r.runEverywhere(mirror.Options{}))(t)
		Must(r.runEverywhere(plan.Resume{Tag: "v1", Force: true}))(t)
		Equal(t, "after a resume", r.everywhere("app:v1"), thrice(digests[2]))
	})
}

func TestARegionThatMissedARollbackFollowsAtTheNextSweep(t *testing.T) {
	withRegions(t, func(t *testing.T, r *rig) {
		digests, _ := r.rollBackWithoutIreland()
		r.Sweep()
		Equal(t, "the tag", r.everywhere("app:v1"), thrice(digests[1]))
	})
}

func TestARegionFailsWhileItServesATagThatHomeHoldsWithNoImage(t *testing.T) {
	withRegions(t, func(t *testing.T, r *rig) {
		digests, _ := r.rollBackWithoutIreland()
		r.block(digests[0])
		r.block(digests[1])
		r.MirrorIn(ireland).Push("app:v1", three)
		_, err := r.runEverywhere(mirror.Options{})
		Contains(t, err, ireland, "it still serves "+digests[2])
		r.block(digests[2])
		Must(r.runEverywhere(mirror.Options{}))(t)
		Equal(t, "the tag", r.everywhere("app:v1"), thrice(""))
	})
}
