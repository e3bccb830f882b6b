package mirror_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/gc"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
	"github.com/restock/restock/internal/view"
)

// blockOf is the request of `restock block --apply` for a digest or a tag of app.
func (r *rig) blockOf(version string) gc.BlockRequest {
	request := gc.BlockRequest{Tag: version, Apply: true}
	if strings.Contains(version, ":") {
		request.Tag, request.Digest = "", version
	}
	request.Repository, _ = r.config.Mirror.Repository("app")
	request.Repository.Name = "app"
	return request
}

// tryBlock fails the test if upstream is asked anything.
func (r *rig) tryBlock(request gc.BlockRequest) (gc.Removal, error) {
	r.from.Reset(wan.Shape{})
	defer func() { Equal(r.T, "requests to upstream", r.pulls()+r.from.Counts()["manifest HEAD"], 0) }()
	if r.state != "" {
		removals, err := r.inProcess(r.state).Collector().Block(r.T.Context(), request)
		return append(removals, gc.Removal{})[0], err
	}
	removals, err := r.Deployment().Block(r.T.Context(), request)
	return append(removals, gc.Removal{})[0], err
}

func (r *rig) block(version string) gc.Removal {
	r.T.Helper()
	return Must(r.tryBlock(r.blockOf(version)))(r.T)
}

// stillThere returns those of app's tags and digests that the mirror serves.
func (r *rig) stillThere(versions ...string) []string {
	var there []string
	for _, version := range versions {
		separator := ":"
		if strings.Contains(version, ":") {
			separator = "@"
		}
		if r.to.Digest("app"+separator+version) != "" {
			there = append(there, version)
		}
	}
	return there
}

func platformDigests(index v1.ImageIndex) (digests []string) {
	for _, child := range sample.Must(index.IndexManifest()).Manifests {
		digests = append(digests, child.Digest.String())
	}
	return digests
}

// withArmOf has its own image for amd64, and another release's for arm64.
func withArmOf(own, other string) v1.ImageIndex {
	return sample.Index(func(arch string) v1.Image {
		return sample.Image(arch, sample.Layer(map[string]string{"amd64": own, "arm64": other}[arch]+"-"+arch, 1000))
	})
}

// incident has v1 go from a good image to a signed bad one that shares its
// arm64. It returns both, and all that must go with the bad one.
func (r *rig) incident() (good, bad string, doomed []string) {
	good = r.follow(one)[0]
	image := withArmOf("bad", "one")
	bad, amd64 := r.from.Push("app:v1", image), platformDigests(image)[0]
	doomed = []string{
		bad, amd64, tags.Cosign(bad)[0], tags.Cosign(amd64)[0], tags.Referrers(bad),
		r.from.Push("app:"+tags.Cosign(bad)[0], Artifact("a signature")),
		r.from.Push("app:"+tags.Cosign(amd64)[0], Artifact("a platform's signature")),
		r.from.Attach("app@"+bad, "an SBOM"),
	}
	r.sync()
	return good, bad, doomed
}

func TestBlockMovesBackDeletesAndKeepsOut(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		good, bad, doomed := r.incident()
		kept := tags.Cosign(platformDigests(one)[1])[0]
		r.to.Push("app:"+kept, Artifact("a signature of the shared platform"))
		r.to.Push("app:by-hand", withArmOf("bad", "one"))
		before, revision := r.stillThere(doomed...), r.record().Revision
		Equal(t, "what there is to delete", len(before) >= len(doomed)-1, true) // ECR needs no referrers tag

		request := r.blockOf("v1")
		request.Apply = false
		preview := Must(r.tryBlock(request))(t)
		Equal(t, "after the preview: images", r.stillThere(doomed...), before)
		Equal(t, "after the preview: the revision", r.record().Revision, revision)
		Equal(t, "the tags", preview.Tags, []gc.TagMove{{Tag: "by-hand"}, {Tag: "v1", To: good}})

		Equal(t, "the deletions", r.block("v1").Deletions(), preview.Deletions())
		Equal(t, "what is left", r.stillThere(append(doomed, "by-hand", kept)...), []string{kept})
		Equal(t, "the tag", r.to.Pull("app:v1"), good)
		Equal(t, "the format", r.record().Version, 3)

		again := r.block("v1")
		Equal(t, "a repeat: the digest", again.Digest, bad)
		Equal(t, "a repeat: was blocked", again.WasBlocked, true)
		Equal(t, "a repeat: rounds", len(again.Rounds), 0)
		Equal(t, "a repeat: the tag", r.to.Pull("app:v1"), good)
		Contains(t, view.NewGCNotes(again.Notes).Notes, "NOT blocked", "app@"+good)

		r.sync()
		Equal(t, "a later run", outcomes(r.sync()), "v1 skip blocked")
		Equal(t, "a later run: pulls", r.pulls(), 0)
		Equal(t, "a later run: blocked images left", len(r.stillThere(doomed...)), 0)
		next := r.from.Push("app:v1", three)
		Equal(t, "the next good image", []string{outcomes(r.sync()), r.to.Pull("app:v1")}, []string{"v1 move", next})
	})
}

func TestBlockRemovesAFilteredImageByEitherDigestAndCanBeUndone(t *testing.T) {
	for _, named := range []int{0, 1} {
		t.Run(fmt.Sprint(named), func(t *testing.T) {
			bothWays(t, func(t *testing.T, r *rig) {
				r.configure("{source: 'UP/app:v1', target: app, platforms: [linux/arm64]}")
				theirs := r.from.Push("app:v1", one)
				r.sync()
				digests := []string{theirs, r.to.Digest("app:v1")}
				Equal(t, "the other digest", r.block(digests[named]).With, []string{digests[1-named]})
				Equal(t, "a run", outcomes(r.sync()), "v1 skip blocked")
				Equal(t, "a run: pulls", r.pulls(), 0)
				Equal(t, "what is left", r.stillThere("v1", digests[1], platformDigests(one)[1]), nil)

				undo := r.blockOf(digests[1-named])
				undo.Undo, undo.Apply = true, false
				Must(r.tryBlock(undo))(t)
				Equal(t, "blocks after the preview", len(r.record().Blocks), 3) // with its platform
				undo.Apply = true
				Must(r.tryBlock(undo))(t)
				Equal(t, "the format", r.record().Version, 1)
				Equal(t, "a run", []string{outcomes(r.sync()), r.to.Pull("app:v1")}, []string{"v1 copy", digests[1]})
			})
		})
	}
}

func TestBlockAfterARollbackTakesTheWasTagAndKeepsTheHold(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		digests := r.follow(one, two, three)
		OK(t, r.rollBack())
		r.block(digests[2])
		Equal(t, "what is left", r.stillThere("v1", digests[2], tags.Was("v1", digests[2])), []string{"v1"})
		Equal(t, "the held tag", r.block(digests[1]).Tags, []gc.TagMove{{Tag: "v1", To: digests[0], Held: true}})
		r.sync()
		Equal(t, "the held image", r.to.Pull("app:v1"), digests[0])
		Equal(t, "held", r.record().Tags["v1"].Held, true)
	})
}

func TestBlockPassesOverALostImageInADroppedRepository(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		digests := r.follow(one, two, three)
		r.deleteOurs(tags.Was("v1", digests[1]))
		if r.state != "" {
			r.to.Delete("app@" + digests[1])
		}
		r.configure("{source: 'UP/app:v1', target: other}")
		r.block("v1")
		Equal(t, "the tag, and its record", []string{r.to.Pull("app:v1"), r.record().Tags["v1"].Digest}, []string{digests[0], digests[0]})
	})
}

func TestBlockKeepsOutWhatHasNotArrivedAlsoAsAPart(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.configure(app)
		bad, part := r.from.Push("app:v1", one), platformDigests(two)[1]
		r.block(bad)
		r.block(part)
		Equal(t, "the first run", outcomes(r.sync()), "v1 skip blocked!")
		Equal(t, "the first run: pulls", r.pulls(), 0)
		index := r.from.Push("app:v1", withArmOf("new", "two"))
		Equal(t, "an index around it", outcomes(r.sync()), "v1 skip blocked!")
		Equal(t, "the run after", outcomes(r.sync()), "v1 skip blocked")
		Equal(t, "the run after: pulls", r.pulls(), 0)
		Equal(t, "what got in", r.stillThere("v1", bad, part, index), nil)
	})
}

func TestBlockRefusesOnePlatformOfAnIndex(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		index := r.follow(one)[0]
		_, err := r.tryBlock(r.blockOf(platformDigests(one)[0]))
		Contains(t, err, "block the index: app@"+index)
		Equal(t, "afterwards: the tag", r.to.Pull("app:v1"), index)
		Equal(t, "afterwards: blocks", len(r.record().Blocks), 0)
	})
}

func TestBlockGivesTheNewestPlaceBack(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.configure("{source: UP/app, target: app, semver: '>=1', newest: 1}")
		good := r.from.Push("app:1.0.0", one)
		r.sync()
		r.from.Push("app:2.0.0", two)
		r.sync()
		r.block("2.0.0")
		Equal(t, "a run", outcomes(r.sync()), "1.0.0 skip, 2.0.0 skip blocked")
		Equal(t, "the tags", r.to.Tags("app"), []string{"1.0.0"})
		Equal(t, "the image", r.to.Pull("app:1.0.0"), good)
	})
}

func TestBlockStaysWhenTheMirrorWillNotDelete(t *testing.T) {
	for _, status := range []int{http.StatusMethodNotAllowed, http.StatusForbidden, http.StatusAccepted} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			bothWays(t, func(t *testing.T, r *rig) {
				good, bad, doomed := r.incident()
				if r.state == "" {
					r.Authorize(func(c cloud.Call) bool { return c.Operation != "BatchDeleteImage" })
				} else {
					r.to.Inject(wan.Shape{Intercept: when(func(_ string, req *http.Request) bool { return req.Method == http.MethodDelete }, refuse(status))})
				}
				_, err := r.tryBlock(r.blockOf("v1"))
				Contains(t, err, "the block is on record", bad)
				_, err = r.run(mirror.Options{})
				Contains(t, err, "is unfinished", bad)
				Equal(t, "the tag", r.to.Pull("app:v1"), good)
				Equal(t, "blocked", r.record().Blocks.Has(bad), true)

				r.Authorize(func(cloud.Call) bool { return true })
				r.to.Reset(wan.Shape{})
				r.block("v1")
				Equal(t, "afterwards: the tag", r.to.Pull("app:v1"), good)
				Equal(t, "afterwards: blocked images left", len(r.stillThere(doomed...)), 0)
			})
		})
	}
}

func TestBlockMovesAnImmutableTagOfECR(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := deployed(w)
		Must(w.ECR().CreateRepository(t.Context(), &ecr.CreateRepositoryInput{
			RepositoryName: new("app"), ImageTagMutability: types.ImageTagMutabilityImmutable,
			Tags: []types.Tag{{Key: new(awsx.OwnerTag), Value: new("restock")}},
		}))(t)
		good := r.follow(one)[0]
		r.to.Push("app:spare", one)
		r.deleteOurs("v1")
		bad := r.to.Push("app:v1", two)
		r.block(bad)
		Equal(t, "the tag", r.to.Pull("app:v1"), good)
		Equal(t, "blocked images left", len(r.stillThere(bad)), 0)
	})
}

func TestBlockWaitsForARunAndStopsForADestroy(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := deployed(w)
		digests := r.follow(one, two)
		leased, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		OK(t, Must(state.Load[state.Repository](leased, r.store(), state.RepositoryKey("app")))(t).Acquire(leased))
		r.block(digests[1])
		Equal(t, "the other's lease has ended", leased.Err() != nil, true)

		marker := Must(state.Load[state.Deployment](t.Context(), r.store(), state.DeploymentKey))(t)
		d := r.Deployment()
		marker.Record.Destroying = true
		OK(t, marker.Save(t.Context()))
		_, err := d.Block(t.Context(), r.blockOf(digests[0]))
		Contains(t, err, "being destroyed")
		Equal(t, "the tag", r.to.Pull("app:v1"), digests[0])
	})
}

func TestBlockLeavesAnothersRepositoryAlone(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := deployed(w)
		r.configure(app)
		Must(w.ECR().CreateRepository(t.Context(), &ecr.CreateRepositoryInput{RepositoryName: new("theirs")}))(t)
		request := r.blockOf(r.to.Push("theirs:v1", one))
		request.Repository.Name = "theirs"
		_, err := r.tryBlock(request)
		Contains(t, err, "not this deployment's")
		Equal(t, "the image", r.to.Pull("theirs:v1"), request.Digest)
	})
}

// attemptBlock is `restock block app:v1 --apply` with a fault.
func (r *rig) attemptBlock(m fault.Fault) (calls int, err error) {
	ctx, kill := context.WithCancel(r.T.Context())
	defer kill()
	u := &fault.Injector{Fault: m, Next: r.Transport, Store: r.state, Kill: kill}
	if r.state != "" {
		setup := mirror.Setup{Config: &r.config.Mirror, Store: u, Transport: u}
		_, err = mirror.IntoRegistry(setup, r.to.Host, nil).Collector().Block(ctx, r.blockOf("v1"))
		return u.Calls(), err
	}
	user := r.User(r.Region)
	user.HTTPClient = &http.Client{Transport: u}
	d, err := service.Find(ctx, user, "restock")
	if err == nil {
		d.Transport = u
		_, err = d.Block(ctx, r.blockOf("v1"))
	}
	return u.Calls(), err
}

func TestEveryCallOfABlockCanFail(t *testing.T) {
	for _, way := range []string{"function", "local"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			try := func(t *testing.T, m fault.Fault) (calls int) {
				Run(t, func(t *testing.T, w *World) {
					r := deployed(w)
					if way == "local" {
						r = local(w, t.TempDir())
					}
					good, bad, doomed := r.incident()
					var err error
					calls, err = r.attemptBlock(m)
					untouched := r.to.Digest("app:v1") == bad && len(r.stillThere(doomed...)) >= len(doomed)-1
					Equal(t, "a change with no block on record", !untouched && !r.record().Blocks.Has(bad), false)
					Equal(t, "success with something left", err == nil && r.stillThere(doomed...) != nil, false)
					if m.At%2 == 0 {
						_, err := r.run(mirror.Options{}) // a scheduled run may come first
						Equal(t, "the run fails", err != nil, r.record().Blocks[bad].Unfinished())
					}
					r.block("v1")
					r.sync()
					record := r.record()
					Equal(t, "what is left", slices.Concat(r.stillThere(doomed...), record.Blocks[bad].Deleting), nil)
					Equal(t, "the tag", r.to.Pull("app:v1"), good)
					Equal(t, "the recorded digest", record.Tags["v1"].Digest, good)
					Equal(t, "blocks", len(record.Blocks)-len(record.Blocks.PartsOf([]string{bad})), 1)
				})
				return calls
			}
			calls := try(t, fault.Fault{})
			if calls < 20 {
				t.Fatalf("it makes %d calls, so the test is not seeing them", calls)
			}
			for at := 1; at <= calls; at += Size(1, 9) {
				for _, m := range []fault.Fault{
					{At: at, Lasts: true}, {At: at, Lasts: true, Kind: fault.ReplyLost}, {At: at, Dies: true}, {At: at, Dies: true, Kind: fault.ReplyLost},
				} {
					t.Run(fmt.Sprintf("%+v", m), func(t *testing.T) {
						if made := try(t, m); made < m.At {
							t.Fatalf("the fault did not fire: there were %d calls", made)
						}
					})
				}
			}
		})
	}
}
