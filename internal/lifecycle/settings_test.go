package lifecycle_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	repos "github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/view/notice"
)

const multiRegionKey = "key/mrk-0123456789abcdef0123456789abcdef"

func settingsOfKept(w *World, region string) repos.Settings {
	time.Sleep(time.Minute) // for a new one's tags
	return Must(repos.Client{ECR: ecrIn(w, region)}.Describe(w.T.Context(), "kept"))(w.T).Settings
}

// tagByHand tags the repository "kept".
func tagByHand(w *World, region, key, value string) {
	Must(ecrIn(w, region).TagResource(w.T.Context(), &ecr.TagResourceInput{
		ResourceArn: new(cloud.ARN("ecr", region, "repository/kept")), Tags: []types.Tag{{Key: &key, Value: &value}},
	}))(w.T)
}

func encryptionNotices(w *World) []notice.Notice {
	return slices.DeleteFunc(w.Status().Attention, func(n notice.Notice) bool { return n.State != "encryption" })
}

func TestScanAndTagsFollowTheConfigurationAndSpareOthersTags(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		check := func(when string, scan bool, tags map[string]string) {
			tags["restock:name"] = "restock"
			for _, region := range []string{Home, west} {
				Equal(t, when+" in "+region, settingsOfKept(w, region), repos.Settings{ScanOnPush: scan, Tags: tags})
			}
		}
		OK(t, update(w, onlyKept, inWest+", repositories: {scanOnPush: true, tags: {team: a, tier: b}}"))
		check("at first", true, map[string]string{"team": "a", "tier": "b"})
		tagByHand(w, Home, "theirs", "x")
		tagByHand(w, west, "theirs", "x")

		const changed = inWest + ", repositories: {scanOnPush: true, tags: {team: c, empty: ''}}"
		OK(t, update(w, onlyKept, changed))
		check("after a change", true, map[string]string{"team": "c", "empty": "", "theirs": "x"})
		w.Calls()
		OK(t, update(w, onlyKept, changed))
		calls := w.Calls()
		Equal(t, "writes with no change", Count(calls, "ecr TagResource")+Count(calls, "Untag")+Count(calls, "Scanning"), 0)

		// The deploy fails once it has tagged, and is rolled back.
		w.Inject(OnOperation("PutImageScanningConfiguration", cloud.ErrDenied))
		Contains(t, update(w, onlyKept, inWest+", repositories: {scanOnPush: false, tags: {halfway: y}}"), "setting scan on push")
		w.Intercept(nil)
		OK(t, update(w, onlyKept, inWest))
		check("with no settings", false, map[string]string{"theirs": "x"})
	})
}

func TestAnotherEncryptionIsReportedAndNothingIsRecreated(t *testing.T) {
	key := cloud.ARN("kms", Home, multiRegionKey)
	for _, c := range []struct{ before, after, want string }{
		{"", key, "in us-west-2, it has ECR's own encryption, not " + cloud.ARN("kms", west, multiRegionKey)},
		{key, "", "although no key is configured"},
		{"alias/one", key, ", not " + key},
		{"alias/one", "alias/two", "was not created with alias/two"},
	} {
		Run(t, func(t *testing.T, w *World) {
			with := func(key string) string { return inWest + ", repositories: {kmsKey: '" + key + "'}" }
			OK(t, update(w, onlyKept, with(c.before)))
			Must(w.PutManifest(west, "kept", "1", imageType, []byte("{}"), false))(t)
			was := settingsOfKept(w, west)
			Equal(t, "whether it has a key", was.KMSKey != "", c.before != "")

			OK(t, update(w, both, with(c.after)))
			notices := encryptionNotices(w)
			Equal(t, "notices, of the older repository alone", len(notices), 2)
			Contains(t, notices, c.want)
			Contains(t, w.Output.String(), "encryption is fixed when it is created")
			Equal(t, "the repository", settingsOfKept(w, west), was)
			Contains(t, w.Held("repository"), "kept (1 manifest in us-west-2)")

			OK(t, update(w, onlyKept, with(c.before)))
			Equal(t, "notices once the key is put back", encryptionNotices(w), nil)
		})
	}
}

func TestAKeyThatCannotBeUsedFailsTheDeployByName(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Authorize(func(c cloud.Call) bool { return c.Service != "kms" || c.Region != west })
		err := update(w, onlyKept, inWest+", repositories: {kmsKey: alias/one}")
		Contains(t, err, "check that alias/one is an enabled symmetric key in us-west-2")
	})
}

// The repositories are filled as regsync and `skopeo sync --all` leave them: whole, with upstream's digests.
func TestRepositoriesThatAreHandedOverAreNotFilledAgain(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		upstream, image := w.Upstream(false), sample.Release("a")
		digest := upstream.Push("a:1", image)
		for _, region := range []string{Home, west} {
			Must(ecrIn(w, region).CreateRepository(t.Context(), &ecr.CreateRepositoryInput{
				RepositoryName: new("kept"), ImageScanningConfiguration: &types.ImageScanningConfiguration{ScanOnPush: true},
				EncryptionConfiguration: &types.EncryptionConfiguration{EncryptionType: types.EncryptionTypeKms},
			}))(t)
			w.MirrorIn(region).Push("kept:1", image)
			w.MirrorIn(region).Push("kept:old", sample.Release("old"))
			tagByHand(w, region, "restock:name", "restock")
		}
		w.Deploy("mirror: {%s, %s}", onlyKept, inWest)

		calls := w.Calls()
		Equal(t, "uploads and manifest writes", Count(calls, "LayerUpload")+Count(calls, "UploadLayerPart")+Count(calls, "PutImage"), 0)
		Equal(t, "the tag on record", recordOf(w, "kept").Tags["1"].Digest, digest)
		Equal(t, "whether status needs a person", w.Status().NeedsPerson(), false)
		for _, region := range []string{Home, west} {
			Equal(t, "the tags", w.MirrorIn(region).Tags("kept"), []string{"1", "old"})
			Equal(t, "scan on push", settingsOfKept(w, region).ScanOnPush, true)
		}

		moved := upstream.Push("a:1", sample.Release("moved"))
		w.Sweep()
		Equal(t, "the tag after upstream moves", w.Mirror().Pull("kept:1"), moved)
	})
}

func TestWithdrawnSettingsGoBackToWhatTheUserHad(t *testing.T) {
	for _, scan := range []string{"true", "false"} {
		Run(t, func(t *testing.T, w *World) {
			Must(ecrIn(w, Home).CreateRepository(t.Context(), &ecr.CreateRepositoryInput{
				RepositoryName: new("kept"), ImageScanningConfiguration: &types.ImageScanningConfiguration{ScanOnPush: true},
			}))(t)
			for key, value := range map[string]string{"restock:name": "restock", "same": "a", "changed": "theirs"} {
				tagByHand(w, Home, key, value)
			}
			before := settingsOfKept(w, Home)
			for _, value := range []string{"b", "c"} {
				OK(t, update(w, onlyKept, "repositories: {scanOnPush: "+scan+", tags: {same: a, added: x, changed: "+value+"}}"))
				Equal(t, "the changed tag", settingsOfKept(w, Home).Tags["changed"], value)
			}
			OK(t, update(w, onlyKept, "repositories: {}"))
			Equal(t, "after scanOnPush: "+scan, settingsOfKept(w, Home), before)
		})
	}
}
