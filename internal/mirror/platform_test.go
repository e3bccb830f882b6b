package mirror_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/restock/restock/internal/mirror/gc"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
)

const justArm = "defaults: {platform: linux/arm64}"

// armOf returns the digest of a sample's manifest for linux/arm64.
func armOf(index v1.ImageIndex) string {
	return sample.Must(index.IndexManifest()).Manifests[1].Digest.String()
}

// listing returns an index with one more image.
func listing(index v1.ImageIndex, arch string, annotations map[string]string) v1.ImageIndex {
	return mutate.AppendManifests(index, mutate.IndexAddendum{
		Add:        sample.Image(arch, sample.Layer("more", 100)),
		Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}, Annotations: annotations},
	})
}

// settled checks that a run changes nothing and pulls nothing.
func (r *rig) settled() {
	r.T.Helper()
	Equal(r.T, "the next run", outcomes(r.sync()), "v1 skip")
	Equal(r.T, "its pulls", r.pulls(), 0)
}

func TestPlatformPutsItsOwnManifestUnderTheTag(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.configure(app, justArm)
		attested := listing(one, "arm64", map[string]string{"vnd.docker.reference.digest": armOf(one)})
		index, signature := r.from.Push("app:v1", attested), "app:"+tags.Cosign(armOf(one))[0]
		r.from.SignTag("app@"+armOf(one), NewKey(t))
		result := r.sync()[0]
		Equal(t, "the result", []string{result.Digest, result.Upstream, result.Platform}, []string{armOf(one), index, "linux/arm64"})
		Equal(t, "the tag, and the index", []string{r.to.Pull("app:v1"), r.to.Digest("app@" + index)}, []string{armOf(one), ""})
		Equal(t, "the signature", r.to.Pull(signature), r.from.Digest(signature))
		Equal(t, "the record's format", r.record().Version, 5)
		r.settled()
		time.Sleep(day)
		r.settled()

		r.from.Push("app:v1", listing(one, "s390x", nil))
		Equal(t, "another platform has changed", outcomes(r.sync()), "v1 skip")
		r.settled()
		r.deleteOurs("v1")
		Equal(t, "after a delete", []string{outcomes(r.sync()), r.to.Pull("app:v1")}, []string{"v1 restore", armOf(one)})
	})
}

func TestPlatformTakesExactlyOneImage(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.configure(app, "defaults: {platform: linux/s390x}")
		r.from.Push("app:v1", one)
		Contains(t, r.failing()[0].Error, "linux/s390x is missing", "linux/amd64, linux/arm64")
		r.configure(app, justArm)
		r.from.Push("app:v1", listing(one, "arm64", nil))
		Contains(t, r.failing()[0].Error, "matches 2 images", armOf(one))
		r.from.Push("app:v1", sample.Image("amd64", sample.Layer("alone", 100)))
		Contains(t, r.failing()[0].Error, "linux/arm64 is missing", "has linux/amd64")
		Equal(t, "the tag", r.to.Digest("app:v1"), "")

		single := r.from.Push("app:v1", sample.Image("arm64", sample.Layer("alone", 100)))
		Equal(t, "a single image", []string{outcomes(r.sync()), r.to.Pull("app:v1")}, []string{"v1 copy", single})
		r.settled()
	})
}

func TestChangingBetweenPlatformsAndPlatformConverges(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		index := r.from.Push("app:v1", one)
		served := func(defaults string) string {
			r.configure(app, defaults)
			r.sync()
			r.settled()
			return r.to.Pull("app:v1")
		}
		const filtering = "defaults: {platforms: [linux/arm64]}"
		filtered := served(filtering)
		Equal(t, "the images", []string{served(justArm), served(filtering), served(justArm), served("")},
			[]string{armOf(one), filtered, armOf(one), index})
	})
}

func TestASignatureOnTheIndexOrTheManifestAdmitsAPlatform(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		key := NewKey(t)
		signers := trusting(t, key)
		r.configure(app, justArm, signers)
		r.release("app:v1", one, key)
		Contains(t, r.sync()[0].LeftOut, "on the index and not on the manifest")
		r.settled()

		// An unsigned index that lists the served manifest takes nothing from it.
		r.from.Push("app:v1", listing(one, "s390x", nil))
		Equal(t, "an unsigned index", outcomes(r.failing()), "v1 fail refused!")
		Equal(t, "the served image is refused", r.record().Tags["v1"].Distrusts(r.record().Tags["v1"].Image), false)

		r.from.Push("app:v1", two)
		r.from.SignTag("app@"+Must(two.IndexManifest())(t).Manifests[0].Digest.String(), key)
		Equal(t, "announcements, with another platform signed", len(r.failing()[0].Refusals), 1)
		Equal(t, "the next run's announcements", len(r.failing()[0].Refusals), 0)
		Equal(t, "the next run's pulls", r.pulls(), 0)
		Equal(t, "the tag", r.to.Pull("app:v1"), armOf(one))

		r.from.SignTag("app@"+armOf(two), key)
		result := r.sync()[0]
		Equal(t, "the tag, once it is signed", r.to.Pull("app:v1"), armOf(two))
		Equal(t, "announcements, once it is signed", len(result.Refusals), 0)
		Equal(t, "what is left out, once it is signed", len(result.LeftOut), 0)
		Equal(t, "the flaw", r.record().Tags["v1"].Standing(nil).Flaw == state.FlawRefused, false)
		r.settled()

		r.configure(app, signers)
		r.failing()
		Equal(t, "the tag, when the unsigned index is wanted", r.to.Pull("app:v1"), armOf(two))
		r.configure(app, justArm, signers)
		r.sync()

		r.release("app:v1", three, key)
		r.sync()
		OK(t, r.rollBack())
		Equal(t, "after a rollback", r.to.Pull("app:v1"), armOf(two))
		r.block(armOf(two))
		Equal(t, "after a block", r.to.Pull("app:v1"), armOf(one))
	})
}

func TestAPlatformIsBlockedByEitherDigest(t *testing.T) {
	for name, digest := range map[string]string{"index": Must(two.Digest())(t).String(), "manifest": armOf(two)} {
		for when, copied := range map[string]bool{"before": false, "after": true} {
			t.Run(name+" "+when, func(t *testing.T) {
				bothWays(t, func(t *testing.T, r *rig) {
					r.configure(app, justArm)
					r.from.Push("app:v1", one)
					r.sync()
					r.from.Push("app:v1", two)
					if copied {
						r.sync()
					}
					r.block(digest)
					r.sync()
					Equal(t, "a later run", outcomes(r.sync()), "v1 skip blocked")
					Equal(t, "its pulls", r.pulls(), 0)
					Equal(t, "the tag, and the image", []string{r.to.Pull("app:v1"), r.to.Digest("app@" + armOf(two))}, []string{armOf(one), ""})
				})
			})
		}
	}
}

func TestAPlatformWaitsForMinAge(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.configure(app, "defaults: {platform: linux/arm64, minAge: 3d}")
		r.from.Push("app:v1", one)
		r.sync()
		r.from.Push("app:v1", two)
		Equal(t, "the first look", outcomes(r.sync()), "v1 skip waiting!")
		Equal(t, "its pulls", r.pulls(), 0)
		time.Sleep(3*day + time.Minute)
		Equal(t, "three days later", []string{outcomes(r.sync()), r.to.Pull("app:v1")}, []string{"v1 move", armOf(two)})
	})
}

func TestAPlatformIsPrunedOnlyIfUpstreamHasItsManifest(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.outgrow(justArm)
		old, options := armOf(sample.Release("1.0.0")), gc.PruneOptions{Apply: true, OlderThan: 30 * aDay}
		r.lose(old)
		r.prune(options)
		Equal(t, "while upstream lacks it", r.to.Digest("app:1.0.0"), old)
		r.sync()
		time.Sleep(31 * aDay)
		r.prune(options)
		Equal(t, "what is left", r.stillThere("1.0.0", old, "1.1.0"), []string{"1.1.0"})
	})
}

func TestAPlatformIsReplaceableOnlyIfUpstreamHasItsManifest(t *testing.T) {
	withRegions(t, func(t *testing.T, r *rig) {
		r.configure(app, justArm)
		var question plan.CopyQuestion
		question.Copy.Repository, question.Copy.Digest, question.Copy.Upstream = "app", armOf(one), r.from.Push("app:v1", one)
		r.sync()
		ask := func() plan.CopyAnswer {
			m := Must(r.Deployment().LookAtMirror(t.Context(), &r.config.Mirror))(t)
			return Must(m.ConfirmCopies(t.Context(), []plan.CopyQuestion{question}, time.Minute))(t)[0]
		}
		Equal(t, "the answer", ask(), plan.CopyAnswer{Served: true})
		r.lose(armOf(one))
		Contains(t, ask().Detail, armOf(one)+" is gone")
	})
}

func TestLambdaRunsAPlatformInEveryRegionAndNoIndex(t *testing.T) {
	withRegions(t, func(t *testing.T, r *rig) {
		key := NewKey(t)
		r.from.Push("app:v1", one)
		r.from.SignTag("app@"+armOf(one), key)
		r.release("app:v2", two, key)
		r.deploy("{source: 'UP/app:v1', target: app, platform: linux/arm64}, {source: 'UP/app:v2', target: app, platforms: [linux/arm64]}",
			bothRegions, trusting(t, key))
		signature := "app:" + tags.Cosign(armOf(one))[0]
		Equal(t, "the tag", r.everywhere("app:v1"), thrice(armOf(one)))
		Equal(t, "the signature", r.everywhere(signature), thrice(r.from.Digest(signature)))

		m := Must(r.Deployment().LookAtMirror(t.Context(), &r.config.Mirror))(t)
		listed := Must(m.Inventory(t.Context(), r.config.Mirror.Repositories[0]))(t).Tags[0]
		Equal(t, "its platforms", Must(m.PlatformDigests(t.Context(), "app", listed))(t), map[string]string{"linux/arm64": armOf(one)})

		uri := *Must(r.ECR().DescribeRepositories(t.Context(), nil))(t).Repositories[0].RepositoryUri + ":v1"
		index := strings.TrimSuffix(uri, "v1") + "v2"
		r.CreateContainerFunction(Home, "f", uri)
		_, err := r.Lambda(Home).UpdateFunctionCode(t.Context(), &lambda.UpdateFunctionCodeInput{FunctionName: new("f"), ImageUri: &index})
		Contains(t, err, "InvalidParameterValueException", "is not supported")
		_, err = r.Lambda(Home).CreateFunction(t.Context(), &lambda.CreateFunctionInput{
			FunctionName: new("g"), PackageType: types.PackageTypeImage, Code: &types.FunctionCode{ImageUri: &index},
			Role: new("arn:aws:iam::" + cloud.Account + ":role/app"),
		})
		Contains(t, err, "InvalidParameterValueException", "is not supported")
	})
}
